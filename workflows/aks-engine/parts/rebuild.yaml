description: Rebuild one VM under its name, with its own data disks, such as etcd's.

inputs:
  common: { group: ./inputs.yaml }
  node: { type: string }
  machine: { type: outputs, of: aks-engine/plan, at: "masters[]" }
  limit: { type: outputs, of: aks-engine/plan, at: "pools[].limit", optional: true }

sequence:
  # recreate-vm checks both again. They come first too, so that no control-plane node is drained in vain.
  spare:
    uses: kube/check-control-plane
    if: ${{ inputs.machine.pool == "master" && !(inputs.node in inputs.under_way) }}
    with:
      spare: ${{ inputs.node }}
  validate:
    uses: aks-engine/validate-vm
    if: &in_control_plane ${{ inputs.machine.pool == "master" }}
    needs: []
    pass: [templates, machine]
  reserve:  # a worker may have gone down since the plan
    uses: kube/reserve-node
    if: ${{ inputs.limit != () }}
    needs: [spare, validate]
    pass: [node, limit]
  save:
    uses: kube/save-node
    pass: [node]
    with:
      rebuild: ${{ inputs.machine.vm_id }}
  exclude:
    uses: kube/exclude-from-load-balancers
    if: &is_worker ${{ inputs.machine.pool != "master" }}
    pass: [node]
    with:
      pause: ${{ inputs.settle }}
  drain:  # a worker's pods are waited for last, since some may fit nowhere else
    uses: kube/drain
    pass: [node, policy, volume_timeout]
    with:
      missing_ok: true
      note_displaced: *is_worker
      deletes_machine: ${{ inputs.machine.pool == "master" || !inputs.machine.keeps_data_disks }}
      timeout: ${{ inputs.drain_timeout }}
    defer: { uses: kube/unmark, pass: [node], with: { marks: [cordoned] } }
  # If anything in here fails before `discard`, the old VM is built again from its old version's templates.
  rebuild:
    uninterruptible: true
    sequence:
      recreate:
        uses: aks-engine/recreate-vm
        retry:
          attempts: ${{ if inputs.machine.pool == "master" { 2 } else { 3 } }}
          delay: 30s
        pass: [templates, machine, vms]
        with:
          boot_timeout: ${{ inputs.vm_timeout }}
      ready:
        uses: kube/wait-node
        pass: [node, templates.version]
        with:
          previous_boot: ${{ inputs.machine.boot_id }}
          timeout: ${{ inputs.vm_timeout }}
      healthy:  # every part of its control plane, for `settle` on end
        uses: kube/check-control-plane
        if: *in_control_plane
        pass: [templates.version]
        with:
          master: ${{ inputs.node }}
          hold: ${{ inputs.settle }}
          timeout: ${{ inputs.vm_timeout }}
      taints:  # beside `recreate`, so that no pod lands before them
        uses: kube/carry-over
        if: *is_worker
        needs: []
        with:
          from: ${{ inputs.node }}
          to: ${{ inputs.node }}
          previous_boot: ${{ inputs.machine.boot_id }}
      labels: { uses: kube/restore-node, needs: [healthy, taints], pass: [node] }
      uncordon:  # a new kubelet adopts the old Node, marks and all
        uses: kube/unmark
        pass: [node]
        with: { marks: [cordoned, outdated, out_of_load_balancers] }
      discard:
        uses: aks-engine/discard-old-disks
        pass: [templates, machine]
        with: { clear_later: true }
  workloads:
    uses: kube/wait-displaced
    if: *is_worker
    pass: [node]
    with:
      timeout: ${{ inputs.workload_timeout }}
