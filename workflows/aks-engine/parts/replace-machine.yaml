description: Replace one VM, between its hooks.

inputs:
  common: { group: ./inputs.yaml }
  machine: { type: outputs, of: aks-engine/plan, at: "masters[]" }
  limit: { type: outputs, of: aks-engine/plan, at: "pools[].limit", optional: true }
  clear_away: { type: bool, default: true, description: "Whether what remains of the old VM goes here, and not in the caller." }

sequence:
  before_node:
    uses: core/hook
    if: &is_whole ${{ !(inputs.machine.name in inputs.under_way) }}  # no gate may keep a half-built machine down
    with:
      name: before_node
      context: &context
        node:
          name: ${{ inputs.machine.name }}
          pool: ${{ inputs.machine.pool }}
          version: ${{ inputs.machine.version }}
          successor: ${{ inputs.machine.successor }}
  before_node_slot:
    uses: ${{ inputs.before_node }}
    if: *is_whole
    pass: [machine.pool]
    with: &node
      node: ${{ inputs.machine.name }}
  clear_away:  # the old disk goes while the next machine is under way
    if: ${{ inputs.clear_away }}
    needs: [before_node, before_node_slot]
    defer: { uses: aks-engine/clear-away, pass: [templates, machine] }
  surge:
    uses: ./surge.yaml
    if: ${{ !inputs.machine.in_place }}
    pass: [inputs]
    with: *node
  in_place:
    uses: ./rebuild.yaml
    if: ${{ inputs.machine.in_place }}
    pass: [inputs]
    with: *node
  after_node_slot:
    uses: ${{ inputs.after_node }}
    pass: [machine.pool]
    with:
      node: ${{ inputs.machine.successor }}
  after_node:
    uses: core/hook
    with: { name: after_node, context: *context }
