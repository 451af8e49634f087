description: Drain each node, run an action on it, and see it serve again.

inputs:
  nodes: { type: outputs, of: kube/plan-nodes, at: workers }
  under_way: { type: list, description: Those that an earlier run left half done. }
  window: { type: int, default: 1, description: How many go at once. }
  action: { type: workflow, description: "It may take `node`, `pool` and `boot_id`, and ends once the node is Ready." }
  before_drain: { type: workflow, optional: true, description: What to do while the node still serves. }
  drain: { type: bool, default: true, description: Whether the action disturbs the node's pods. }
  version: { type: version, optional: true, description: What a control-plane node's API server must then run. }
  node_timeout: { type: duration, default: 10m, description: How long a control-plane node may take to be healthy. }
  note_turns: { type: bool, default: false, description: Record in the cluster which turns have begun and which are done. }
  settings: { group: ../inputs/nodes.yaml }

steps:
  nodes:
    for_each:
      items: ${{ inputs.nodes }}
      as: node
      key: ${{ node.name }}
      concurrency: ${{ inputs.window }}
      canary: ${{ if inputs.canary { 1 } else { 0 } }}
      skippable: true
    turn: 10m
    sequence:
      before_node:
        uses: core/hook
        if: &is_whole ${{ !(node.name in inputs.under_way) }}  # no gate may keep a half-done node down
        with:
          name: before_node
          context: &context
            node:
              name: ${{ node.name }}
              pool: ${{ node.pool }}
              version: ${{ node.version }}
              successor: ${{ node.name }}
      before_node_slot:
        uses: ${{ inputs.before_node }}
        if: *is_whole
        pass: [node.pool]
        with: &node
          node: ${{ node.name }}
      service:
        needs: [before_node, before_node_slot]
        sequence:
          spare:  # the action checks again, but no node should be drained in vain
            uses: kube/check-control-plane
            if: ${{ node.pool == "master" && inputs.drain }}
            with:
              spare: ${{ node.name }}
          reserve:  # a worker may have gone down since the plan
            uses: kube/reserve-node
            if: &is_worker ${{ node.pool != "master" && inputs.drain }}
            pass: [max_unavailable]
            with: *node
          begin:
            uses: kube/begin-turn
            if: ${{ inputs.note_turns && inputs.drain }}
            on_resume: repeat
            with: *node
          before_drain:
            uses: ${{ inputs.before_drain }}
            pass: [node.pool]
            with: *node
          exclude:
            uses: kube/exclude-from-load-balancers
            if: *is_worker
            with:
              <<: *node
              pause: ${{ inputs.settle }}
          drain:  # its pods are waited for last, since some may fit nowhere else
            uses: kube/drain
            if: &drains ${{ inputs.drain }}
            pass: [policy, volume_timeout]
            with:
              <<: *node
              note_displaced: true
              timeout: ${{ inputs.drain_timeout }}
            defer: &uncordon
              uses: kube/unmark
              with: { <<: *node, marks: [cordoned, out_of_load_balancers] }
          restart:
            uninterruptible: true
            sequence:
              action:
                uses: ${{ inputs.action }}
                pass: [node.pool, node.boot_id, node_timeout]
                with: *node
              healthy:  # its etcd member and its API server, for `settle` on end
                uses: kube/check-control-plane
                if: ${{ node.pool == "master" }}
                pass: [version]
                with:
                  master: ${{ node.name }}
                  hold: ${{ inputs.settle }}
                  timeout: ${{ inputs.node_timeout }}
              uncordon: { <<: *uncordon, if: *drains }
          workloads:
            uses: kube/wait-displaced
            if: *drains
            with:
              <<: *node
              timeout: ${{ inputs.workload_timeout }}
      after_node_slot:
        uses: ${{ inputs.after_node }}
        pass: [node.pool]
        with: *node
      after_node:
        uses: core/hook
        with: { name: after_node, context: *context }
      done:
        uses: kube/note-turn
        if: ${{ inputs.note_turns }}
        with: { <<: *node, stage: done }

outputs:
  done: ${{ steps.nodes.outputs.keys() }}
