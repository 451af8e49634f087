name: rebuild-agent
description: Rebuild one agent under its name. The pool is one short meanwhile.

inputs:
  agent: { type: map, description: One of a pool's `nodes` in aks-engine/plan. }
  templates: { type: map, description: The outputs of aks-engine/load-templates. }
  options: { type: map, description: The timeouts and drain settings of upgrade.yaml. }
  limit: { type: map, optional: true, description: The `limit` of its pool in aks-engine/plan. }
  clear_later: { type: bool, default: false, description: Leave what remains of the old VM to aks-engine/clear-away. }

steps:
  reserve:                                   # an agent may have gone down since the plan
    uses: kube/reserve-node
    if: ${{ inputs.limit != () }}
    with:
      node: ${{ inputs.agent.name }}
      max_unavailable: ${{ inputs.limit.max_unavailable }}
      among: ${{ inputs.limit.among }}

  save:
    uses: kube/save-node
    needs: [reserve]
    with:
      node: ${{ inputs.agent.name }}
      rebuild: ${{ inputs.agent.vm_id }}

  exclude:
    uses: kube/exclude-from-load-balancers
    needs: [save]
    with:
      node: ${{ inputs.agent.name }}
      pause: ${{ inputs.options.settle }}

  # It does not wait for the evicted pods, since some may fit nowhere until this node is back.
  drain:
    uses: kube/drain
    needs: [exclude]
    with:
      node: ${{ inputs.agent.name }}
      missing_ok: true
      note_displaced: true
      timeout: ${{ inputs.options.drain_timeout }}
      volume_timeout: ${{ inputs.options.get("volume_timeout") }}
      delete_emptydir_data: ${{ inputs.options.delete_emptydir_data }}
      evict_unmanaged_pods: ${{ inputs.options.evict_unmanaged_pods }}
      skip_checks: ${{ inputs.options.get("skip_checks") }}
      deletes_machine: ${{ !inputs.agent.keeps_data_disks }}
    defer:
      uses: kube/unmark
      with:
        node: ${{ inputs.agent.name }}
        marks: [cordoned]

  # If anything in here fails before `discard`, the old agent is built again from its old version's templates.
  rebuild:
    needs: [drain]
    uninterruptible: true
    steps:
      recreate:
        uses: aks-engine/recreate-vm
        retry: { attempts: 3, delay: 30s }
        with:
          templates: ${{ inputs.templates }}
          name: ${{ inputs.agent.name }}
          vm_id: ${{ inputs.agent.vm_id }}
          way_back: ${{ inputs.options.get("way_back") }}
          boot_timeout: ${{ inputs.options.vm_timeout }}

      labels:                                # beside `recreate`, so that no pod lands before the taints
        uses: kube/carry-over
        with:
          from: ${{ inputs.agent.name }}
          to: ${{ inputs.agent.name }}
          previous_boot: ${{ inputs.agent.boot_id }}

      ready:
        uses: kube/wait-node
        needs: [recreate]
        with:
          node: ${{ inputs.agent.name }}
          version: ${{ inputs.templates.version }}
          previous_boot: ${{ inputs.agent.boot_id }}
          timeout: ${{ inputs.options.vm_timeout }}

      labels_again:
        uses: kube/restore-node
        needs: [ready, labels]
        with:
          node: ${{ inputs.agent.name }}

      reopen:                                # a new kubelet adopts the old Node, marks and all
        uses: kube/unmark
        needs: [labels_again]
        with:
          node: ${{ inputs.agent.name }}
          marks: [cordoned, outdated, out_of_load_balancers]

      discard:
        uses: aks-engine/discard-old-disks
        needs: [reopen]
        with:
          clear_later: ${{ inputs.clear_later }}
          templates: ${{ inputs.templates }}
          name: ${{ inputs.agent.name }}

  workloads:
    uses: kube/wait-displaced
    needs: [rebuild]
    with:
      node: ${{ inputs.agent.name }}
      timeout: ${{ inputs.options.workload_timeout }}
