description: Replace one worker with a new VM, which is Ready before the old one is touched.

inputs:
  common: { group: ./inputs.yaml }
  node: { type: string }
  machine: { type: outputs, of: aks-engine/plan, at: "pools[].nodes[]" }

sequence:
  # If this block fails, the new VM is removed and the old one keeps serving.
  successor:
    on_resume: repeat  # the autoscaler may have taken the new VM in between
    steps:
      create:
        uses: aks-engine/create-vm
        retry: { attempts: 3, delay: 30s }
        pass: [templates]
        with:
          name: ${{ inputs.machine.successor }}
          replaces:
            name: ${{ inputs.node }}
            vm_id: ${{ inputs.machine.vm_id }}
      labels: &carry_over  # beside `create`, so that no pod lands before the taints
        uses: kube/carry-over
        with:
          from: ${{ inputs.node }}
          to: ${{ inputs.machine.successor }}
      ready:
        uses: kube/wait-node
        needs: [create]
        pass: [templates.version]
        with:
          node: ${{ inputs.machine.successor }}
          timeout: ${{ inputs.vm_timeout }}
      labels_again:  # the first Node may have been a failed attempt's
        <<: *carry_over
        needs: [ready, labels]
  exclude:
    uses: kube/exclude-from-load-balancers
    pass: [node]
    with:
      pause: ${{ inputs.settle }}
  drain:  # the old VM stays until its pods are ready elsewhere
    uses: kube/drain
    pass: [node, policy, volume_timeout, workload_timeout]
    with:
      missing_ok: true
      deletes_machine: true
      timeout: ${{ inputs.drain_timeout }}
    defer: { uses: kube/unmark, pass: [node], with: { marks: [cordoned] } }
  delete_vm: { uses: aks-engine/delete-vm, commit: true, pass: [machine], with: { clear_later: true } }
  delete_node:
    uses: kube/delete-node
    pass: [node]
    with:
      uid: ${{ inputs.machine.node_uid }}
