name: verify-cluster
description: See through the Kubernetes API that the cluster runs its version, is whole, and has nothing left over.

inputs:
  version: { type: version, optional: true, description: "Without it, any will do." }
  nodes: { type: list, optional: true, description: "The nodes that must exist. Without them, those that do." }
  masters: { type: list, optional: true, description: As for kube/check-control-plane. }
  control_plane: { type: bool, default: true, description: Ask its members. }
  except: { type: list, description: Nodes that may run another version. }
  baseline: { type: map, optional: true, description: The outputs of kube/record-baseline. }
  findings: { type: list, default: [], description: Those of the caller's own checks. }
  skip_checks: { type: list, description: Checks to waive. }
  workload_timeout: { type: duration }

steps:
  versions:
    uses: kube/verify-versions
    description: Every kubelet and every API server runs the version.
    with:
      version: ${{ inputs.version }}
      nodes: ${{ inputs.nodes }}
      except: ${{ inputs.except }}

  control_plane:
    uses: kube/check-control-plane
    description: Every etcd member is healthy.
    if: ${{ inputs.control_plane }}
    with:
      masters: ${{ inputs.masters }}

  outcome:
    uses: kube/inspect-outcome
    with:
      baseline: ${{ inputs.baseline }}
      version: ${{ inputs.version }}
      timeout: ${{ inputs.workload_timeout }}

  known:
    uses: ./check-names.yaml

  verdict:
    uses: core/verdict
    description: It is the same cluster, its workloads are back, and nothing is left over.
    needs: [versions, control_plane]
    with:
      findings: ${{ steps.outcome.outputs.findings + inputs.findings }}
      skip: ${{ inputs.skip_checks }}
      checks: ${{ steps.known.outputs.names }}
      elsewhere: ${{ steps.known.outputs.names.filter(|name| !(name in steps.known.outputs.of_outcome)) }}
      fail: true

outputs:
  kubelets: ${{ steps.versions.outputs.kubelets }}
  api_servers: ${{ steps.versions.outputs.api_servers }}
  findings: ${{ steps.verdict.outputs.findings }}
