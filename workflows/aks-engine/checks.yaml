description: Check Azure, the templates and the machines.

inputs:
  templates: { type: outputs, of: aks-engine/load-templates }
  cluster: { type: outputs, of: aks-engine/discover }
  plan: { type: outputs, of: aks-engine/plan }
  direction: { type: string }
  vms: { group: ./parts/vm-inputs.yaml }

steps:
  azure: { uses: aks-engine/inspect-azure, pass: [templates, cluster, plan, etcd_snapshot] }
  templates:
    uses: aks-engine/inspect-templates
    pass: [templates]
    with:
      pools: ${{ inputs.plan.samples.map(|sample| sample.pool) }}
  way_back:
    uses: aks-engine/inspect-way-back
    pass: [templates, plan]
    with:
      required: ${{ inputs.way_back }}
  keys: { uses: aks-engine/inspect-keys }
  machines: { uses: aks-engine/inspect-machines, pass: [cluster, plan, direction] }

outputs:
  findings: >-
    ${{ steps.machines.outputs.findings + steps.keys.outputs.findings + steps.templates.outputs.findings
      + steps.azure.outputs.findings + steps.way_back.outputs.findings }}
