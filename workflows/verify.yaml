name: verify
description: See that the cluster runs its version, is whole, and has nothing left over.

inputs:
  of_kind: { group: kind:verify.yaml, optional: true }
  version: { type: version, optional: true, description: The version that it should run; by default the apimodel's or kubeadm's. }
  except: { type: list, default: [], description: Nodes that may run another. }
  skip_checks: { type: list, default: [], tunable: true, description: "What to waive, each as `CHECK` or `CHECK:OBJECT`." }
  workload_timeout: { type: duration, default: 10m, tunable: true, description: How long workloads may take to be ready again; 0s only warns. }
  baseline: { type: outputs, of: kube/record-baseline, optional: true, description: By default what an unfinished run keeps in the cluster. }

sequence:
  expected: { uses: kind:verify.yaml, optional: true, pass: [inputs] }
  checks:
    uses: ./parts/verify-cluster.yaml
    pass: [inputs, steps.expected.outputs]
    with:
      version: ${{ steps.expected.outputs?.version ?? inputs.version }}

outputs_from: [steps.checks.outputs]
