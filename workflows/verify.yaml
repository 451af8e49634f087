name: verify
description: See that the cluster runs its version, is whole, and has nothing left over.

inputs:
  version: { type: version, optional: true, description: The version that it should run; by default the apimodel's. }
  except: { type: list, default: [], description: Machines that may run another. }
  skip_checks: { type: list, default: [], tunable: true, description: "What to waive, each as `CHECK` or `CHECK:OBJECT`." }
  workload_timeout: { type: duration, default: 10m, tunable: true, description: How long workloads may take to be ready again; 0s only warns. }
  baseline: { type: map, optional: true, description: The outputs of kube/record-baseline; by default what an unfinished run keeps in the cluster. }
  sizes: { type: map, optional: true, description: "The `sizes` of aks-engine/discover, from before." }

steps:
  cluster:
    uses: aks-engine/discover
    with:
      version: ${{ inputs.version }}
      direction: any

  leftovers:
    uses: aks-engine/inspect-leftovers
    with:
      cluster: ${{ steps.cluster.outputs }}
      sizes: ${{ inputs.sizes }}
      except: ${{ inputs.except }}

  checks:
    uses: ./parts/verify-cluster.yaml
    with:
      version: ${{ steps.cluster.outputs.target }}
      nodes: ${{ steps.cluster.outputs.names }}
      masters: ${{ steps.cluster.outputs.masters.machines.map(|master| master.name) }}
      except: ${{ inputs.except }}
      baseline: ${{ inputs.baseline }}
      findings: ${{ steps.leftovers.outputs.findings }}
      skip_checks: ${{ inputs.skip_checks }}
      workload_timeout: ${{ inputs.workload_timeout }}

outputs:
  kubelets: ${{ steps.checks.outputs.kubelets }}
  api_servers: ${{ steps.checks.outputs.api_servers }}
  findings: ${{ steps.checks.outputs.findings }}
