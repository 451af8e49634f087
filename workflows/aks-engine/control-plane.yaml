description: Rebuild the control-plane nodes one at a time.

inputs:
  common: { group: ./parts/inputs.yaml }
  masters: { type: outputs, of: aks-engine/plan, at: masters }
  back: { type: bool }

steps:
  masters:
    for_each:
      items: ${{ inputs.masters }}
      as: machine
      key: ${{ machine.name }}
    turn: 20m
    uses: ./parts/replace-machine.yaml
    pass: [common, machine]
    with:  # an upgrade clears away the last one beside the workers
      clear_away: ${{ inputs.back || !inputs.masters.extract(-1).some(|last| last.name == machine.name) }}

outputs:
  masters: ${{ steps.masters.outputs.keys() }}
