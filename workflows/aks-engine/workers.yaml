description: Replace the outdated workers, pool by pool or side by side.

inputs:
  common: { group: ./parts/inputs.yaml }
  cluster: { type: outputs, of: aks-engine/discover }
  plan: { type: outputs, of: aks-engine/plan }

sequence:
  leftovers:  # what an interrupted run had begun to delete
    for_each:
      items: ${{ inputs.cluster.leftovers }}
      key: ${{ item.name }} ${{ item.vm_id }}
    sequence:
      delete_vm: { uses: aks-engine/delete-vm, pass: [item.name, item.vm_id] }
      delete_node:
        uses: kube/delete-node
        if: ${{ item.node_uid != () }}
        with:
          node: ${{ item.name }}
          uid: ${{ item.node_uid }}
  mark:  # so that an evicted pod moves once, to a new node
    uses: kube/mark-outdated
    with:
      nodes: ${{ inputs.plan.old_agents }}
  pools:
    for_each:
      items: ${{ inputs.plan.pool_order }}  # only names: a resumed run then follows its new plan
      as: pool
      concurrency: ${{ inputs.plan.pools_at_once }}
    uses: ./parts/replace-pool.yaml
    pass: [common, pool]
    with:
      plan: ${{ inputs.plan.pools[pool] }}

outputs:
  pools: ${{ steps.pools.outputs }}
  workers: ${{ steps.pools.outputs.values().reduce(|all, pool| all + pool.replaced, []) }}
