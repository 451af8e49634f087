description: Save the new apimodel, and name the etcd snapshots that are left.

inputs:
  templates: { type: outputs, of: aks-engine/load-templates }
  selects_nothing: { type: bool }

steps:
  apimodel:
    uses: aks-engine/save-apimodel
    if: ${{ !inputs.selects_nothing }}
    pass: [templates]
  snapshots: { uses: aks-engine/list-snapshots, pass: [templates] }

outputs:
  etcd_snapshots: ${{ steps.snapshots.outputs.names }}
  apimodel_backup: ${{ steps.apimodel.outputs?.backup }}
