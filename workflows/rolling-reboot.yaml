description: Drain and reboot every Linux node over SSH, the control plane one at a time and then the workers.

inputs:
  nodes: { type: list, optional: true, description: "Only these nodes. Without it, all. An empty list is none." }
  except: { type: list, default: [], description: Nodes to leave as they are. }
  settings: { group: ./inputs/nodes.yaml }
  node_timeout: { type: duration, default: 20m, tunable: true, description: How long a node may take to be back. }

sequence:
  operation: { uses: kube/operation, pass: [nodes], with: { name: rolling-reboot } }
  lock: { uses: kube/lock }
  monitor: { uses: kube/monitor }  # for the report
  earlier:  # so that a rerun reboots no node twice
    uses: kube/recall
    needs: [lock]
    with: &boots { key: old-boots, per_operation: true }
  plan:
    uses: kube/plan-nodes
    pass: [inputs]
    with:
      boots: ${{ steps.earlier.outputs.value }}
  hosts:
    uses: ssh/inspect-hosts
    with:
      nodes: ${{ steps.plan.outputs.names.filter(|name| !(name in steps.plan.outputs.under_way)) }}
  workloads:
    uses: kube/inspect-workloads
    needs: [plan]
    pass: [settings, steps.plan.outputs.drains]
    with:
      nodes: ${{ steps.plan.outputs.names }}
  verdict:
    uses: core/verdict
    with:
      findings: ${{ steps.plan.outputs.findings + steps.hosts.outputs.findings + steps.workloads.outputs.findings }}
      skip: ${{ inputs.skip_checks }}
      checks: []
      repairs: ${{ !steps.plan.outputs.under_way.is_empty }}
  before_upgrade_slot:
    uses: ${{ inputs.before_upgrade }}
    if: &has_work ${{ !steps.plan.outputs.names.is_empty }}
  remember:
    uses: kube/remember
    if: *has_work
    with:
      <<: *boots
      value: ${{ steps.plan.outputs.boots }}
  baseline:
    uses: kube/record-baseline
    if: &selects_something ${{ !(steps.plan.outputs.names + steps.plan.outputs.done).is_empty }}
    with:
      key: reboot-baseline
      old_boots: ${{ (steps.plan.outputs.masters + steps.plan.outputs.workers).map(|node| node.boot_id).filter(|id| id != ()) }}
  finished:  # if one of them stops serving, the run stops
    uses: kube/note-finished
    with:
      nodes: ${{ steps.plan.outputs.done }}
  reboot:
    description: Reboot the control plane, then the workers, with the autoscaler paused.
    sequence:
      pause_autoscaler: { uses: kube/pause-autoscaler, if: *has_work }
      control_plane:
        uses: ./parts/each-node.yaml
        pass: [inputs, steps.plan.outputs.under_way]
        with:
          nodes: ${{ steps.plan.outputs.masters }}
          action: ./parts/reboot.yaml
      workers:
        uses: ./parts/each-node.yaml
        pass: [inputs, steps.plan.outputs]
        with:
          nodes: ${{ steps.plan.outputs.workers }}
          action: ./parts/reboot.yaml
    outputs:
      done: ${{ steps.control_plane.outputs.done + steps.workers.outputs.done }}
  tidy: { uses: ./parts/tidy.yaml }
  verify:
    uses: ./parts/verify-cluster.yaml
    if: *selects_something
    pass: [settings, steps.baseline]
    with:
      nodes: ${{ steps.plan.outputs.names + steps.plan.outputs.done }}
      control_plane: ${{ !steps.plan.outputs.masters.is_empty }}
  forget_baseline: { uses: kube/forget, if: *selects_something, with: { key: reboot-baseline } }
  forget: { uses: kube/forget, if: *selects_something, with: { key: old-boots } }

outputs:
  rebooted: ${{ steps.reboot.outputs.done }}
