name: rolling-reboot
description: Drain and reboot every Linux node over SSH, the control plane one at a time and then the workers.

inputs:
  nodes: { type: list, optional: true, description: "Only these nodes. Without it, all. An empty list is none." }
  except: { type: list, default: [], description: Nodes to leave as they are. }
  max_unavailable: { type: amount, default: 1, tunable: true, description: Workers that may be down at once. }
  skip_checks: { type: list, default: [], tunable: true, description: "What to waive, each as `CHECK` or `CHECK:OBJECT`." }
  settle: { type: duration, default: 30s, tunable: true, description: Every fixed pause. }
  node_timeout: { type: duration, default: 20m, tunable: true, description: How long a node may take to be back. }
  drain_timeout: { type: duration, optional: true, tunable: true, description: "How long each drain may take; by default 20m, or 60m on Azure Stack Hub." }
  workload_timeout: { type: duration, default: 10m, tunable: true, description: How long evicted pods may take to be ready; 0s does not wait. }
  delete_emptydir_data: { type: bool, optional: true, tunable: true, description: "Whether pods with an emptyDir may be evicted. Without it, those whose emptyDir is scratch space may." }
  evict_unmanaged_pods: { type: bool, default: false, tunable: true, description: Evict pods that no controller would make again. }

steps:
  lock: { uses: kube/lock }
  monitor: { uses: kube/monitor, needs: [lock] }   # for the report
  operation: { uses: kube/operation, with: { name: rolling-reboot, nodes: "${{ inputs.nodes }}" } }
  earlier: { uses: kube/recall, needs: [lock, operation], with: { key: old-boots, per_operation: true } }   # so that a rerun reboots no node twice
  plan:
    uses: kube/plan-nodes
    with: { nodes: "${{ inputs.nodes }}", except: "${{ inputs.except }}", max_unavailable: "${{ inputs.max_unavailable }}", boots: "${{ steps.earlier.outputs.value }}", canary: true }
  hosts:
    uses: ssh/inspect-hosts
    with: { nodes: "${{ steps.plan.outputs.names.filter(|name| !(name in steps.plan.outputs.under_way)) }}" }
  workloads:
    uses: kube/inspect-workloads
    with:
      nodes: ${{ steps.plan.outputs.names }}
      drains: ${{ steps.plan.outputs.drains }}
      delete_emptydir_data: ${{ inputs.delete_emptydir_data }}
      evict_unmanaged_pods: ${{ inputs.evict_unmanaged_pods }}
      skip_checks: ${{ inputs.skip_checks }}
  known: { uses: ./parts/check-names.yaml }
  verdict:
    uses: core/verdict
    with:
      findings: ${{ steps.plan.outputs.findings + steps.hosts.outputs.findings + steps.workloads.outputs.findings }}
      skip: ${{ inputs.skip_checks }}
      # These must not keep a drained node down. Each drain guards its own node's data.
      warn_only: ${{ if steps.plan.outputs.under_way.is_empty { [] } else { ["budgets", "local_data", "lost_pods", "max_unavailable", "outages", "webhooks"] } }}
      checks: ${{ steps.known.outputs.names }}
      elsewhere: ${{ steps.known.outputs.of_outcome }}
  remember:
    uses: kube/remember
    if: &has_nodes ${{ !steps.plan.outputs.names.is_empty }}
    needs: [verdict]
    with: { key: old-boots, value: "${{ steps.plan.outputs.boots }}", per_operation: true }
  baseline:
    uses: kube/record-baseline
    if: &selects_something ${{ !(steps.plan.outputs.names + steps.plan.outputs.done).is_empty }}
    needs: [remember]
    with:
      key: reboot-baseline
      old_boots: ${{ (steps.plan.outputs.masters + steps.plan.outputs.workers).map(|node| node.boot_id).filter(|id| id != ()) }}
  finished: { uses: kube/note-finished, needs: [baseline], with: { nodes: "${{ steps.plan.outputs.done }}" } }   # if one of them fails, the run stops
  reboot:
    description: Reboot the control plane, then the workers, with the autoscaler paused.
    needs: [finished]
    steps:
      pause_autoscaler: { uses: kube/pause-autoscaler, if: *has_nodes }
      masters:
        uses: ./parts/service-nodes.yaml
        needs: [pause_autoscaler]
        with:
          nodes: ${{ steps.plan.outputs.masters }}
          <<: &service
            under_way: ${{ steps.plan.outputs.under_way }}
            options: >-
              ${{ #{ settle: inputs.settle, node_timeout: inputs.node_timeout, drain_timeout: inputs.drain_timeout, workload_timeout: inputs.workload_timeout,
                     max_unavailable: inputs.max_unavailable, delete_emptydir_data: inputs.delete_emptydir_data, evict_unmanaged_pods: inputs.evict_unmanaged_pods,
                     skip_checks: inputs.skip_checks } }}
      workers:
        uses: ./parts/service-nodes.yaml
        needs: [masters]
        with: { <<: *service, nodes: "${{ steps.plan.outputs.workers }}", window: "${{ steps.plan.outputs.window }}", canary: true }
    outputs:
      done: ${{ steps.masters.outputs.done + steps.workers.outputs.done }}
  tidy: { uses: ./parts/tidy.yaml, needs: [reboot] }
  verify:
    uses: ./parts/verify-cluster.yaml
    if: *selects_something
    needs: [tidy]
    with:
      nodes: ${{ steps.plan.outputs.names + steps.plan.outputs.done }}
      control_plane: ${{ !steps.plan.outputs.masters.is_empty }}
      except: []
      baseline: ${{ steps.baseline?.outputs }}
      skip_checks: ${{ inputs.skip_checks }}
      workload_timeout: ${{ inputs.workload_timeout }}
  forget_baseline: { uses: kube/forget, if: *selects_something, needs: [verify], with: { key: reboot-baseline } }
  forget: { uses: kube/forget, if: *selects_something, needs: [forget_baseline], with: { key: old-boots } }

outputs:
  rebooted: ${{ steps.reboot.outputs.done }}
