name: replace-agent
description: Replace one agent with a new VM, which is Ready before the old one is touched.

inputs:
  agent: { type: map, description: One of a pool's `nodes` in aks-engine/plan. }
  templates: { type: map, description: The outputs of aks-engine/load-templates. }
  options: { type: map, description: The timeouts and drain settings of upgrade.yaml. }
  clear_later: { type: bool, default: false, description: Leave what remains of the old VM to aks-engine/clear-away. }

steps:
  # If this block fails, the new VM is removed and the old one keeps serving.
  successor:
    defer:                                   # a paid defer runs its step again on resume: the
      uses: core/assert                      # autoscaler may have taken the new VM in between
      with: { that: true }
    steps:
      create:
        uses: aks-engine/create-vm
        retry: { attempts: 3, delay: 30s }
        with:
          templates: ${{ inputs.templates }}
          name: ${{ inputs.agent.successor }}
          replaces:
            name: ${{ inputs.agent.name }}
            vm_id: ${{ inputs.agent.vm_id }}

      labels: &carry_over                    # beside `create`, so that no pod lands before the taints
        uses: kube/carry-over
        with:
          from: ${{ inputs.agent.name }}
          to: ${{ inputs.agent.successor }}

      ready:
        uses: kube/wait-node
        needs: [create]
        with:
          node: ${{ inputs.agent.successor }}
          version: ${{ inputs.templates.version }}
          timeout: ${{ inputs.options.vm_timeout }}

      labels_again:                          # the first Node may have been a failed attempt's
        <<: *carry_over
        needs: [ready, labels]

  exclude:
    uses: kube/exclude-from-load-balancers
    needs: [successor]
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

  delete_vm:
    uses: aks-engine/delete-vm
    needs: [drain]
    with:
      clear_later: ${{ inputs.clear_later }}
      name: ${{ inputs.agent.name }}
      vm_id: ${{ inputs.agent.vm_id }}
      successor: ${{ inputs.agent.successor }}

  delete_node:
    uses: kube/delete-node
    needs: [delete_vm]
    with:
      node: ${{ inputs.agent.name }}
      uid: ${{ inputs.agent.node_uid }}
