name: verify
description: See that the cluster runs its version, is whole, and has nothing left over.

inputs:
  version: { type: version, optional: true, description: The version that it should run; by default the apimodel's. }
  except: { type: list, default: [], description: Machines that may run another. }
  skip_checks: { type: list, default: [], tunable: true, description: "Checks to waive, by the names in their findings." }
  workload_timeout: { type: duration, default: 10m, tunable: true, description: How long workloads may take to be ready again; 0s only warns. }
  baseline: { type: map, optional: true, description: The outputs of kube/record-baseline; by default what an unfinished run keeps in the cluster. }
  sizes: { type: map, optional: true, description: "The `sizes` of aks-engine/discover, from before." }

steps:
  cluster:
    uses: aks-engine/discover
    with:
      version: ${{ inputs.version }}
      direction: any

  versions:
    uses: kube/verify-versions
    description: Every kubelet and every API server runs the version.
    with:
      version: ${{ steps.cluster.outputs.target }}
      nodes: ${{ steps.cluster.outputs.names }}
      except: ${{ inputs.except }}

  control_plane:
    uses: kube/check-control-plane
    description: Every etcd member is healthy.
    with:
      masters: ${{ steps.cluster.outputs.masters.machines.map(|master| master.name) }}

  leftovers:
    uses: aks-engine/inspect-leftovers
    with:
      cluster: ${{ steps.cluster.outputs }}
      sizes: ${{ inputs.sizes }}
      except: ${{ inputs.except }}

  outcome:
    uses: kube/inspect-outcome
    with:
      baseline: ${{ inputs.baseline }}
      timeout: ${{ inputs.workload_timeout }}

  verdict:
    uses: core/verdict
    description: It is the same cluster, its workloads are back, and nothing is left over.
    needs: [versions, control_plane]
    with:
      findings: ${{ steps.outcome.outputs.findings + steps.leftovers.outputs.findings }}
      skip: ${{ inputs.skip_checks }}
      fail: true

outputs:
  kubelets: ${{ steps.versions.outputs.kubelets }}
  api_servers: ${{ steps.versions.outputs.api_servers }}
  findings: ${{ steps.verdict.outputs.findings }}
