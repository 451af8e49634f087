name: replace-master
description: Rebuild one master under its name, with its own etcd disk.

inputs:
  master: { type: map, description: One of the `masters` of aks-engine/plan. }
  templates: { type: map, description: The outputs of aks-engine/load-templates. }
  options: { type: map, description: The timeouts and drain settings of upgrade.yaml. }
  under_way: { type: bool, default: false, description: Whether an earlier run has deleted its old VM. }
  clear_later: { type: bool, default: false, description: Leave what remains of the old VM to aks-engine/clear-away. }

steps:
  # recreate-vm checks both again. They come first too, so that no master is drained in vain.
  spare:
    uses: kube/check-control-plane
    if: ${{ !inputs.under_way }}
    with:
      spare: ${{ inputs.master.name }}
  validate:
    uses: aks-engine/validate-vm
    with:
      templates: ${{ inputs.templates }}
      name: ${{ inputs.master.name }}

  save:
    uses: kube/save-node
    needs: [spare, validate]
    with:
      node: ${{ inputs.master.name }}
      rebuild: ${{ inputs.master.vm_id }}

  drain:
    uses: kube/drain
    needs: [save]
    with:
      node: ${{ inputs.master.name }}
      missing_ok: true
      timeout: ${{ inputs.options.drain_timeout }}
      volume_timeout: ${{ inputs.options.get("volume_timeout") }}
      delete_emptydir_data: ${{ inputs.options.delete_emptydir_data }}
      evict_unmanaged_pods: ${{ inputs.options.evict_unmanaged_pods }}
      skip_checks: ${{ inputs.options.get("skip_checks") }}
      deletes_machine: true
    defer: &uncordon
      uses: kube/unmark
      with:
        node: ${{ inputs.master.name }}
        marks: [cordoned]

  # If anything in here fails before `discard`, the old master is built again from its old version's templates.
  rebuild:
    needs: [drain]
    uninterruptible: true
    steps:
      recreate:
        uses: aks-engine/recreate-vm
        retry: { attempts: 2, delay: 30s }
        with:
          templates: ${{ inputs.templates }}
          name: ${{ inputs.master.name }}
          vm_id: ${{ inputs.master.vm_id }}
          etcd_snapshot: ${{ inputs.options.etcd_snapshot }}
          way_back: ${{ inputs.options.get("way_back") }}
          boot_timeout: ${{ inputs.options.vm_timeout }}
          silent_master_is_broken: ${{ inputs.options.silent_master_is_broken }}

      ready:
        uses: kube/wait-node
        needs: [recreate]
        with:
          node: ${{ inputs.master.name }}
          version: ${{ inputs.templates.version }}
          previous_boot: ${{ inputs.master.boot_id }}
          timeout: ${{ inputs.options.vm_timeout }}

      healthy:                               # every part of its control plane, for `settle` on end
        uses: kube/check-control-plane
        needs: [ready]
        with:
          master: ${{ inputs.master.name }}
          version: ${{ inputs.templates.version }}
          hold: ${{ inputs.options.settle }}
          timeout: ${{ inputs.options.vm_timeout }}

      labels:
        uses: kube/restore-node
        needs: [healthy]
        with:
          node: ${{ inputs.master.name }}

      uncordon:
        <<: *uncordon
        needs: [labels]

      discard:
        uses: aks-engine/discard-old-disks
        needs: [uncordon]
        with:
          clear_later: ${{ inputs.clear_later }}
          templates: ${{ inputs.templates }}
          name: ${{ inputs.master.name }}
