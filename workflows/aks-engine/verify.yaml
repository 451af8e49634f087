description: Find the machines that the cluster should have, and any that are left over.

inputs:
  version: { type: version, optional: true }
  except: { type: list, default: [] }
  sizes: { type: outputs, of: aks-engine/discover, at: sizes, optional: true, description: The size of each pool before the upgrade. }

sequence:
  cluster: { uses: aks-engine/discover, pass: [version], with: { direction: any } }
  leftovers: { uses: aks-engine/inspect-leftovers, pass: [steps.cluster, sizes, except] }

outputs:
  version: ${{ steps.cluster.outputs.target }}
  nodes: ${{ steps.cluster.outputs.names }}
  masters: ${{ steps.cluster.outputs.masters.machines.map(|machine| machine.name) }}
  findings: ${{ steps.leftovers.outputs.findings }}
