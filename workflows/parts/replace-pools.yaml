name: replace-pools
description: Replace the outdated agents, one pool after another.

inputs:
  pools: { type: map, description: The `pools` of aks-engine/plan. }
  old_agents: { type: list, description: The `old_agents` of aks-engine/plan. }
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
      items: ${{ inputs.pools.keys() }}      # only names: a resumed run then follows its new plan
      as: pool
    steps:
      nodes:
        for_each:
          items: ${{ inputs.pools[pool].nodes }}
          as: agent
          key: ${{ agent.name }}
          concurrency: ${{ inputs.pools[pool].window }}
          canary: 1                          # a bad template or image then costs one node
        steps:
          surge:
            uses: ./replace-agent.yaml
            if: ${{ !agent.in_place }}
            with: &agent
              agent: ${{ agent }}
              templates: ${{ inputs.templates }}
              options: ${{ inputs.options }}
          in_place:
            uses: ./rebuild-agent.yaml
            if: ${{ agent.in_place }}
            with: *agent
    outputs:
      replaced: ${{ steps.nodes.outputs.keys() }}

outputs:
  replaced: ${{ steps.pools.outputs }}
