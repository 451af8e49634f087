description: Delete what remains of the last control-plane node's old VM.

inputs:
  templates: { type: outputs, of: aks-engine/load-templates }
  masters: { type: outputs, of: aks-engine/plan, at: masters }

steps:
  vm:
    uses: aks-engine/clear-away
    pass: [templates]
    with:
      name: &last ${{ inputs.masters[-1].name }}
      successor: *last
