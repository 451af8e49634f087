inputs:
  common: { group: ./inputs.yaml }
  pool: { type: string }
  plan: { type: outputs, of: aks-engine/plan, at: "pools[]" }

steps:
  nodes:
    if: ${{ inputs.plan.scale_set == () }}
    for_each:
      items: ${{ inputs.plan.nodes }}
      as: machine
      key: ${{ machine.name }}
      concurrency: ${{ inputs.plan.window }}
      canary: ${{ if inputs.canary { 1 } else { 0 } }}  # a bad template or image then costs one node
      skippable: true
    turn: 20m
    uses: ./replace-machine.yaml
    pass: [common, machine, plan.limit]
    on_skip: { uses: ./keep-machine.yaml, pass: [machine], timeout: 3h }
  instances:
    if: ${{ inputs.plan.scale_set != () }}
    sequence:
      model:  # where there are batches, they see to it
        uses: aks-engine/update-scale-set
        if: ${{ inputs.plan.scale_set.update_model && inputs.plan.nodes.is_empty }}
        pass: [templates, pool]
      batches:
        for_each:
          items: ${{ inputs.plan.scale_set.batches }}
          key: ${{ item.number }}
        turn: 20m
        uses: ./replace-batch.yaml
        pass: [common, pool, item.nodes]
      finish: { uses: aks-engine/finish-scale-set, pass: [templates, pool] }
    outputs:
      replaced: ${{ steps.batches.outputs.values().reduce(|all, batch| all + batch.replaced, []) }}
  after_pool:
    uses: core/hook
    with:
      name: after_pool
      context:
        pool: ${{ inputs.pool }}
        agents: &replaced ${{ steps.instances.outputs?.replaced ?? steps.nodes.outputs?.keys() ?? [] }}

outputs:
  replaced: *replaced
