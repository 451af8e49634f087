description: Upgrade a cluster, first its control plane and then its workers.

# `kind:NAME` is a file or a step of the cluster's kind: see aks-engine/ and kubeadm/.
inputs:
  scope: { group: ./inputs/plan.yaml }
  settings: { group: ./inputs/nodes.yaml }
  of_kind: { group: kind:inputs.yaml, optional: true }
  confirm: { type: bool, default: false, tunable: true, description: Show the plan and ask before the first change. }

sequence:
  # 1. Plan the upgrade, check that it can be done, and ask.
  target: { uses: kind:target.yaml, optional: true, pass: [inputs] }
  # The lock needs an API, and an earlier run may have left none.
  revive: { uses: kind:revive.yaml, optional: true, on_resume: repeat, pass: [inputs, steps.target.outputs] }
  operation:
    uses: kube/operation
    pass: [version, steps.target.outputs.operation]
    with:
      name: ${{ steps.target.outputs?.operation?.name ?? "upgrade" }}
  lock: { uses: kube/lock, with: { skips: workers } }
  monitor: { uses: kube/monitor }  # for the report
  left_out: { uses: kube/left-out, needs: [lock], on_resume: repeat, pass: [except] }
  plan: { uses: kind:plan.yaml, pass: [inputs, steps.target.outputs, steps.left_out.outputs.except] }
  preflight: { uses: ./parts/checks.yaml, pass: &all [inputs, steps.plan.outputs] }
  confirm:
    uses: core/approve
    if: ${{ inputs.confirm && !(steps.plan.outputs.nothing_to_do && (steps.preflight.outputs.hops ?? []).is_empty) }}
    with:
      message: ${{ steps.preflight.outputs.summary }}
      or_refuse: true
  before_upgrade:
    uses: core/hook
    with:
      name: before_upgrade
      context:
        masters: ${{ steps.plan.outputs.masters.map(|node| node.name) }}
        agents: ${{ steps.plan.outputs.workers.map(|node| node.name) }}
        under_way: ${{ steps.plan.outputs.under_way }}
  before_upgrade_slot:
    uses: ${{ inputs.before_upgrade }}
    if: &has_work ${{ !steps.plan.outputs.nothing_to_do }}
    pass: [version]

  # 2. Get ready, while every node still serves.
  backup: { uses: kind:backup.yaml, optional: true, pass: *all }
  baseline: { description: Note what runs now., uses: kube/record-baseline, if: *has_work, pass: [version, steps.plan.outputs] }
  prepare: { uses: kind:prepare.yaml, optional: true, on_resume: repeat, pass: *all }
  addons_first:
    uses: ./addons/take-hops.yaml
    if: ${{ steps.preflight.outputs.first_hops != () }}
    with:
      hops: ${{ steps.preflight.outputs.first_hops }}
  # From here on, an upgraded node that stops serving stops the run, and is brought back if its kind can do that.
  finished:
    uses: kube/note-finished
    if: *has_work
    pass: [steps.plan.outputs.finished]
    defer: { uses: kind:restore-failed, optional: true, pass: *all }

  # 3. Upgrade the nodes.
  upgrade:
    description: Upgrade the control plane, then the workers, with the autoscaler paused.
    needs: [finished, before_upgrade, before_upgrade_slot]  # so a resumed run asks those two again
    sequence:
      pause_autoscaler: { uses: kube/pause-autoscaler, if: *has_work }
      # What the control plane's turn leaves behind goes beside the workers' turn, or else as this block ends.
      clear_at_end:
        if: &has_control_plane ${{ !steps.plan.outputs.masters.is_empty }}
        defer: &clear_away { uses: kind:clear-away.yaml, optional: true, timeout: 2h, pass: *all }
      control_plane: { uses: kind:control-plane.yaml, pass: *all }
      clear_away: { <<: *clear_away, if: *has_control_plane }
      api_servers:  # no kubelet may be newer than an API server
        uses: kube/check-control-plane
        if: &selects_something ${{ !steps.plan.outputs.selects_nothing }}
        needs: [control_plane]
        on_failure: plan_again
        pass: [version]
      after_control_plane:
        uses: core/hook
        if: *selects_something
        commit: true
        with:
          name: after_control_plane
          context:
            masters: ${{ steps.control_plane.outputs.masters }}
      addons:
        uses: ./addons/take-hops.yaml
        if: ${{ steps.preflight.outputs.middle_hops != () }}
        with:
          hops: ${{ steps.preflight.outputs.middle_hops }}
      workers: { uses: kind:workers.yaml, pass: *all }
    outputs_from: [steps.control_plane.outputs, steps.workers.outputs]
    outputs:
      migrated: ${{ (steps.addons_first.outputs?.hops ?? []) + (steps.addons.outputs?.hops ?? []) }}

  # 4. Verify the cluster, and only then record the new version.
  tidy: { uses: ./parts/tidy.yaml }
  left: { uses: kube/left-out, pass: [except] }  # a node may have been skipped since the plan
  verify:
    uses: ./verify.yaml
    if: *selects_something
    on_failure: plan_again
    pass: [version, settings, steps.baseline, steps.plan.outputs]
    with:
      except: ${{ steps.plan.outputs.out_of_scope + steps.left.outputs.except }}
      left_out: ${{ steps.left.outputs.except }}
  save: { uses: kind:save.yaml, optional: true, commit: true, pass: *all }
  forget_baseline: { description: Forget what ran before., uses: kube/forget, if: *selects_something, commit: true, with: { key: baseline } }
  addons_last:  # these may be irreversible, so they wait for the verification
    uses: ./addons/take-hops.yaml
    if: ${{ steps.preflight.outputs.last_hops != () && !steps.left.outputs.except.some(|name| name in steps.plan.outputs.names) }}
    with:
      hops: ${{ steps.preflight.outputs.last_hops }}
  after_upgrade:
    uses: core/hook
    with:
      name: after_upgrade
      context:
        masters: ${{ steps.upgrade.outputs.masters }}
        agents: ${{ steps.upgrade.outputs.workers }}
        left_outdated: &left ${{ steps.plan.outputs.left + steps.left.outputs.except.filter(|name| name in steps.plan.outputs.names) }}
  finish: { uses: kind:finish.yaml, optional: true, if: *selects_something, pass: *all }

outputs_from: [steps.backup.outputs, steps.upgrade.outputs, steps.save.outputs]
outputs:
  version: ${{ inputs.version }}
  left_outdated: *left
  migrated: ${{ steps.upgrade.outputs.migrated + (steps.addons_last.outputs?.hops ?? []) }}
  waiting_hops: >-
    ${{ (steps.preflight.outputs.waiting ?? [])
      + if steps.addons_last.status == "skipped" { (steps.preflight.outputs.last_hops ?? []).map(|hop| hop.name) } else { [] } }}
