name: retire-instance
description: Drain and delete one instance of a scale set, whose successor is Ready.

inputs:
  agent: { type: map, description: One of a pool's `nodes` in aks-engine/plan. }
  successor: { type: string, optional: true, description: The node that takes its place. }
  templates: { type: map, description: The outputs of aks-engine/load-templates. }
  options: { type: map, description: The timeouts and drain settings of upgrade.yaml. }

steps:
  exclude:
    uses: kube/exclude-from-load-balancers
    with:
      node: ${{ inputs.agent.name }}
      pause: ${{ inputs.options.settle }}

  drain:                                     # the old VM stays until its pods are ready elsewhere
    uses: kube/drain
    needs: [exclude]
    with:
      node: ${{ inputs.agent.name }}
      missing_ok: true
      timeout: ${{ inputs.options.drain_timeout }}
      volume_timeout: ${{ inputs.options.get("volume_timeout") }}
      workload_timeout: ${{ inputs.options.workload_timeout }}
      delete_emptydir_data: ${{ inputs.options.delete_emptydir_data }}
      evict_unmanaged_pods: ${{ inputs.options.evict_unmanaged_pods }}
      skip_checks: ${{ inputs.options.get("skip_checks") }}
      deletes_machine: true
    defer:
      uses: kube/unmark
      with:
        node: ${{ inputs.agent.name }}
        marks: [cordoned]

  delete:
    uses: aks-engine/delete-instance
    needs: [drain]
    with:
      templates: ${{ inputs.templates }}
      pool: ${{ inputs.agent.pool }}
      index: ${{ inputs.agent.index }}
      vm_id: ${{ inputs.agent.vm_id }}
      successor: ${{ inputs.successor }}

  delete_node:
    uses: kube/delete-node
    needs: [delete]
    with:
      node: ${{ inputs.agent.name }}
      uid: ${{ inputs.agent.node_uid }}
