description: Give every node that needs it its turn, the control plane one at a time and then the workers.

inputs:
  job: { group: ../inputs/each-node.yaml }
  hooks: { type: workflow, optional: true, description: What calls the hooks that are not for one node. }

sequence:
  # 1. Find the nodes that need a turn, and check that they can have it.
  undrained_reboot:
    uses: core/refuse
    if: ${{ !inputs.drain && inputs.reboot != "never" }}
    with:
      message: a node is never rebooted without a drain
      help: leave out either --no-drain or --reboot
  blank_command:  # it is what an unset variable leaves, and a shell would say yes
    uses: core/refuse
    if: ${{ inputs.when_command?.trim() == "" }}
    with:
      message: "`when_command` is empty"
      help: give a command, or leave it out to give every node its turn
  action: { uses: core/identify, with: { input: action } }
  operation:
    uses: kube/operation
    pass: [nodes]
    with:
      name: each-node
      digest: ${{ to_json([steps.action.outputs.digest, inputs.reboot, inputs.only, inputs.selector]) }}
  lock: { uses: kube/lock }
  monitor: { uses: kube/monitor }  # for the report
  left_out: { uses: kube/left-out, needs: [lock], on_resume: repeat, pass: [except] }
  selection: { uses: kube/select-nodes, pass: [job, steps.left_out.outputs.except] }
  ask:  # before the plan, so that a node that is passed over is no canary, and its pods block nothing
    description: Ask which nodes need their turn.
    if: ${{ inputs.when != () || inputs.when_command != () || inputs.reboot == "if-required" }}
    on_resume: repeat
    for_each:
      items: ${{ steps.selection.outputs.untouched.keys() }}
      as: node
      concurrency: 8
    sequence:
      when:
        uses: ${{ inputs.when }}
        pass: [node]
        with:
          pool: ${{ steps.selection.outputs.untouched[node] }}
      answered:
        uses: core/assert
        if: ${{ inputs.when != () }}
        with:
          that: ${{ type_of(steps.when.outputs?.needed) == "bool" }}
          message: the workflow for `when` has to give true or false as its output `needed`
      command:
        uses: ssh/test
        if: ${{ inputs.when_command != () }}
        pass: [node]
        with: { sudo: true, command: [sh, -c, "${{ inputs.when_command }}"] }
      reboot:  # also before an action, so that a node that cannot tell stops the run now
        uses: ssh/needs-reboot
        if: ${{ inputs.reboot == "if-required" && (steps.when.outputs?.needed ?? true) && (steps.command.outputs?.passed ?? true) }}
        pass: [node]
    outputs:
      needed: >-
        ${{ (steps.when.outputs?.needed ?? true) && (steps.command.outputs?.passed ?? true)
          && (inputs.action != () || (steps.reboot.outputs?.required ?? true)) }}
  plan:
    uses: kube/plan-nodes
    pass: [job, steps.selection, steps.left_out.outputs.except]
    with:
      passed_over: ${{ (steps.ask.outputs?.keys() ?? []).filter(|name| !steps.ask.outputs[name].needed) }}
  hosts:
    uses: ssh/inspect-hosts
    if: ${{ inputs.reboot != "never" || steps.action.outputs.steps.some(|name| name.starts_with("ssh/") || name.starts_with("kubeadm/")) }}
    with:
      nodes: ${{ steps.plan.outputs.names.filter(|name| !(name in steps.plan.outputs.under_way)) }}
  workloads:
    uses: kube/inspect-workloads
    if: ${{ inputs.drain }}
    needs: [plan]
    pass: [settings, steps.plan.outputs.drains]
    with:
      nodes: ${{ steps.plan.outputs.names }}
  verdict:
    uses: core/verdict
    with:
      findings: ${{ steps.plan.outputs.findings + (steps.hosts.outputs?.findings ?? []) + (steps.workloads.outputs?.findings ?? []) }}
      skip: ${{ inputs.skip_checks }}
      checks: []
      repairs: ${{ !steps.plan.outputs.under_way.is_empty }}
  before_upgrade:
    uses: ${{ inputs.hooks }}
    if: &has_work ${{ !steps.plan.outputs.names.is_empty }}
    on_resume: repeat
    pass: [steps.plan.outputs.under_way]
    with:
      hook: before_upgrade
      masters: ${{ steps.plan.outputs.masters.map(|node| node.name) }}
      agents: ${{ steps.plan.outputs.workers.map(|node| node.name) }}
  before_upgrade_slot: { uses: "${{ inputs.before_upgrade }}", if: *has_work }

  # 2. Give them their turns.
  baseline:
    description: Note what runs now.
    uses: kube/record-baseline
    if: &selects_something ${{ !(steps.plan.outputs.names + steps.plan.outputs.done).is_empty }}
    with:
      key: each-node-baseline
      old_boots: ${{ if inputs.reboot == "always" { steps.plan.outputs.boots.values() } else { [] } }}
  finished:  # if one of them stops serving, the run stops
    uses: kube/note-finished
    with:
      nodes: ${{ steps.plan.outputs.done }}
  turns:
    description: Take the control plane, then the workers, with the autoscaler paused.
    sequence:
      pause_autoscaler: { uses: kube/pause-autoscaler, if: *has_work }
      control_plane:
        uses: ./each-node.yaml
        pass: [job, steps.plan.outputs.under_way]
        with:
          <<: &turn
            action: ./act-on-node.yaml
            action.action: ${{ inputs.action }}
            note_turns: true
          nodes: ${{ steps.plan.outputs.masters }}
      after_control_plane:
        uses: ${{ inputs.hooks }}
        if: ${{ !steps.control_plane.outputs.done.is_empty }}
        with:
          hook: after_control_plane
          masters: ${{ steps.control_plane.outputs.done }}
      workers:
        uses: ./each-node.yaml
        pass: [job, steps.plan.outputs]
        with:
          <<: *turn
          nodes: ${{ steps.plan.outputs.workers }}
      after_pool:
        uses: ${{ inputs.hooks }}
        if: ${{ !steps.workers.outputs.done.is_empty }}
        with:
          hook: after_pool
          agents: ${{ steps.workers.outputs.done }}
    outputs:
      masters: ${{ steps.control_plane.outputs.done }}
      agents: ${{ steps.workers.outputs.done }}

  # 3. Verify the cluster, and only then forget which nodes are done.
  tidy: { uses: ./tidy.yaml }
  left: { uses: kube/left-out, pass: [except] }  # a node may have been skipped since the plan
  verify:
    uses: ./verify-cluster.yaml
    if: *selects_something
    pass: [settings, steps.baseline, steps.left.outputs.except]
    with:
      left_out: ${{ steps.left.outputs.except }}
      nodes: ${{ steps.plan.outputs.names + steps.plan.outputs.done }}
      control_plane: ${{ !steps.plan.outputs.masters.is_empty }}
  after_upgrade:
    uses: ${{ inputs.hooks }}
    if: *selects_something
    pass: [steps.turns.outputs]
    with:
      hook: after_upgrade
      left: ${{ steps.plan.outputs.left + steps.left.outputs.except.filter(|name| name in steps.plan.outputs.names) }}
  forget_baseline: { description: Forget what ran before., uses: kube/forget, if: *selects_something, with: { key: each-node-baseline } }
  forget: { description: Forget which nodes are done., uses: kube/forget, if: *selects_something, with: { key: turns } }

outputs:
  done: ${{ steps.turns.outputs.masters + steps.turns.outputs.agents }}
  passed_over: ${{ steps.plan.outputs.passed_over }}
