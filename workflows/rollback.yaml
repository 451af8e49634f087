description: Take a cluster back to the version that it ran before an upgrade, workers first.

inputs:
  of_kind: { group: kind:rollback.yaml, optional: true }
  version: { type: version, description: The Kubernetes version to go back to. }
  except: { type: list, default: [], tunable: true, description: Workers to leave as they are. }
  settings: { group: ./inputs/nodes.yaml }

sequence:
  target: { uses: kind:rollback.yaml, optional: true, pass: [inputs] }
  no_way_back:
    uses: core/refuse
    if: ${{ steps.target.status == "skipped" }}
    with:
      message: replank cannot take this kind of cluster back, and has changed nothing
      help: to finish an upgrade that has stopped, fix its cause and run it again
  # The lock needs an API, and an earlier run may have left none.
  revive: { uses: kind:revive.yaml, optional: true, on_resume: repeat, pass: [inputs, steps.target.outputs] }
  finish_restore: { uses: kind:finish-restore.yaml, optional: true, on_resume: repeat, pass: [inputs] }
  operation: { uses: kube/operation, pass: [version], with: { name: rollback } }
  lock: { uses: kube/lock, with: { skips: none } }  # the control plane cannot follow while a kubelet is newer
  monitor: { uses: kube/monitor }
  left_out: { uses: kube/left-out, needs: [lock], on_resume: repeat, pass: [except] }
  plan: { uses: kind:plan.yaml, pass: [inputs, steps.target.outputs] }
  plan_restore:
    uses: kind:plan-restore.yaml
    optional: true
    if: ${{ steps.plan.outputs.get("restores") == true }}
    pass: [inputs]
  preflight:
    uses: ./parts/checks.yaml
    pass: &all [inputs, steps.plan.outputs]
    with:
      findings: ${{ (steps.plan.outputs.get("findings") ?? []) + (steps.plan_restore.outputs?.findings ?? []) }}
  confirm:
    description: Ask before any write is lost.
    uses: core/approve
    if: &restores ${{ steps.plan_restore.status != "skipped" }}
    with:
      message: |-
        ${{ steps.preflight.outputs.summary }}
        ${{ steps.plan_restore.outputs?.summary ?? "" }}
        Whatever is written from now until the kubelets have gone back is lost too.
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
  baseline: { description: Note what runs now., uses: kube/record-baseline, if: *has_work, pass: [version, steps.plan.outputs] }
  prepare: { uses: kind:prepare.yaml, optional: true, on_resume: repeat, pass: *all }
  finished:
    uses: kube/note-finished
    if: *has_work
    pass: [version]
    defer: { uses: kind:restore-failed, optional: true, pass: *all }
  replace:
    description: Take the workers back first, since no kubelet may be newer than an API server.
    needs: [finished, before_upgrade, before_upgrade_slot]  # so a resumed run asks those two again
    sequence:
      pause_autoscaler: { uses: kube/pause-autoscaler, if: *has_work }
      workers: { uses: kind:workers.yaml, pass: *all }
      control_plane: { uses: kind:control-plane.yaml, pass: *all }
      restore:
        uses: kind:restore.yaml
        optional: true
        if: *restores
        turn: 15m
        pass: [inputs, steps.plan_restore.outputs]
        with:
          backup: ${{ steps.plan_restore.outputs?.backup }}
          manifests: true
          confirm: false
      wait: { uses: kind:wait-rollback.yaml, optional: true, pass: *all }
      after_control_plane:
        uses: core/hook
        with:
          name: after_control_plane
          context:
            masters: ${{ steps.control_plane.outputs.masters }}
    outputs_from: [steps.control_plane.outputs, steps.workers.outputs]
  tidy: { uses: ./parts/tidy.yaml }
  verify:
    uses: ./verify.yaml
    on_failure: plan_again
    pass: [version, settings, steps.baseline, steps.plan.outputs]
    with:
      except: ${{ steps.plan.outputs.out_of_scope }}
  save:
    uses: kind:save.yaml
    optional: true
    if: ${{ steps.plan.outputs.left.is_empty }}  # what is saved names the version of the control plane
    commit: true
    pass: *all
  forget_baseline: { description: Forget what ran before., uses: kube/forget, with: { key: baseline } }
  finish: { uses: kind:finish.yaml, optional: true, needs: [save], pass: *all }
  after_upgrade:
    uses: core/hook
    needs: [forget_baseline, finish]
    with:
      name: after_upgrade
      context:
        masters: ${{ steps.replace.outputs.masters }}
        agents: ${{ steps.replace.outputs.workers }}
        left_outdated: ${{ steps.plan.outputs.left }}

outputs_from: [steps.replace.outputs, steps.save.outputs]
outputs:
  version: ${{ inputs.version }}
  left_as_they_are: ${{ steps.plan.outputs.left }}
