description: See that the cluster runs its version, is whole, and has nothing left over.

inputs:
  of_kind: { group: kind:verify.yaml, optional: true }
  version: { type: version, optional: true, description: The version that it should run; by default the apimodel's or kubeadm's. }
  settings: { group: ./inputs/verify.yaml }

sequence:
  expected: { uses: kind:verify.yaml, optional: true, pass: [inputs] }
  checks:
    uses: ./parts/verify-cluster.yaml
    pass: [inputs, steps.expected.outputs]
    with:
      version: ${{ steps.expected.outputs?.version ?? inputs.version }}

outputs_from: [steps.checks.outputs]
