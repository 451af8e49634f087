description: The part of verify.yaml that needs only the Kubernetes API.

inputs:
  settings: { group: ../inputs/verify.yaml }
  version: { type: version, optional: true, description: "Without it, any will do." }
  nodes: { type: list, optional: true, description: "The nodes that must exist. Without them, those that do." }
  masters: { type: list, optional: true }
  control_plane: { type: bool, default: true, description: Ask its members. }
  findings: { type: list, default: [], description: Those of the caller's own checks. }

steps:
  versions:
    description: Every kubelet and every API server runs the version.
    uses: kube/verify-versions
    pass: [version, nodes, except]
  control_plane:
    description: Every etcd member is healthy.
    uses: kube/check-control-plane
    if: ${{ inputs.control_plane }}
    pass: [masters]
  outcome:
    uses: kube/inspect-outcome
    pass: [baseline, version]
    with:
      except: ${{ inputs.left_out }}
      timeout: ${{ inputs.workload_timeout }}
  verdict:
    description: It is the same cluster, its workloads are back, and nothing is left over.
    uses: core/verdict
    needs: [versions, control_plane]
    with:
      findings: ${{ steps.outcome.outputs.findings + inputs.findings }}
      skip: ${{ inputs.skip_checks }}
      checks: []
      fail: true

outputs_from: [steps.versions.outputs, steps.verdict.outputs]
