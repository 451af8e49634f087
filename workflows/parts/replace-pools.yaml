name: replace-pools
description: Replace the outdated agents.

inputs:
  pools: { type: map, description: The `pools` of aks-engine/plan. }
  old_agents: { type: list, description: The `old_agents` of aks-engine/plan. }
  under_way: { type: list, description: The `under_way` of aks-engine/plan. }
  pools_at_once: { type: int, default: 1, description: The `pools_at_once` of aks-engine/plan. }
  canary: { type: bool, default: true, description: Lead each pool with one node alone. }
  leftovers: { type: list, description: The `leftovers` of aks-engine/discover. }
  templates: { type: map, description: The outputs of aks-engine/load-templates. }
  options: { type: map, description: The timeouts and drain settings of upgrade.yaml. }

steps:
  # What an interrupted run had begun to delete.
  leftovers:
    for_each:
      items: ${{ inputs.leftovers }}
      key: ${{ item.name }} ${{ item.vm_id }}
    steps:
      delete_vm:
        uses: aks-engine/delete-vm
        with:
          name: ${{ item.name }}
          vm_id: ${{ item.vm_id }}
      delete_node:
        uses: kube/delete-node
        if: ${{ item.node_uid != () }}
        needs: [delete_vm]
        with:
          node: ${{ item.name }}
          uid: ${{ item.node_uid }}

  mark:                                      # so that an evicted pod moves once, to a new node
    uses: kube/mark-outdated
    needs: [leftovers]
    with:
      nodes: ${{ inputs.old_agents }}

  pools:
    needs: [mark]
    for_each:
      # Only names: a resumed run then follows its new plan.
      items: >-
        ${{ inputs.pools.keys().filter(|name| inputs.pools[name].get("goes_last") != true)
          + inputs.pools.keys().filter(|name| inputs.pools[name].get("goes_last") == true) }}
      as: pool
      concurrency: ${{ inputs.pools_at_once }}
    steps:
      instances:
        uses: ./replace-instances.yaml
        if: ${{ inputs.pools[pool].scale_set != () }}
        with:
          pool: ${{ pool }}
          plan: ${{ inputs.pools[pool].scale_set }}
          under_way: ${{ inputs.under_way }}
          templates: ${{ inputs.templates }}
          options: ${{ inputs.options }}
      nodes:
        if: ${{ inputs.pools[pool].scale_set == () }}
        for_each:
          items: ${{ inputs.pools[pool].nodes }}
          as: agent
          key: ${{ agent.name }}
          concurrency: ${{ inputs.pools[pool].window }}
          canary: ${{ if inputs.canary { 1 } else { 0 } }}   # a bad template or image then costs one node
        steps:
          before_node:                       # no gate may keep a half-built machine down
            uses: core/hook
            if: ${{ !(agent.name in inputs.under_way) }}
            with:
              name: before_node
              context: &context
                node:
                  name: ${{ agent.name }}
                  pool: ${{ agent.pool }}
                  version: ${{ agent.version }}
                  successor: ${{ agent.successor }}
          clear_away:                      # the old disk goes while the next agent is under way
            uses: core/assert
            needs: [before_node]
            with: { that: true }
            defer:
              uses: aks-engine/clear-away
              with:
                templates: ${{ inputs.templates }}
                name: ${{ agent.name }}
                successor: ${{ agent.successor }}
          surge:
            uses: ./replace-agent.yaml
            needs: [clear_away]
            if: ${{ !agent.in_place }}
            with: &agent
              agent: ${{ agent }}
              clear_later: true
              templates: ${{ inputs.templates }}
              options: ${{ inputs.options }}
          in_place:
            uses: ./rebuild-agent.yaml
            needs: [clear_away]
            if: ${{ agent.in_place }}
            with:
              <<: *agent
              limit: ${{ inputs.pools[pool].limit }}
          after_node:
            uses: core/hook
            needs: [surge, in_place]
            with: { name: after_node, context: *context }
      after_pool:
        uses: core/hook
        with:
          name: after_pool
          context:
            pool: ${{ pool }}
            agents: &replaced ${{ steps.instances.outputs?.replaced ?? steps.nodes.outputs?.keys() ?? [] }}
    outputs:
      replaced: *replaced

outputs:
  replaced: ${{ steps.pools.outputs }}
