name: rollback
description: Take an aks-engine cluster back to the apimodel that an upgrade backed up, agents first.

inputs:
  version: { type: version, description: The Kubernetes version to go back to. }
  template_dir: { type: path, optional: true, tunable: true, description: The generator's output for that version; by default the cluster's own. }
  generator: { type: path, optional: true, tunable: true, description: "A generator that knows that version, for an apimodel that has been edited since; by default the one on the PATH." }
  force: { type: bool, default: false, description: Take the masters back one minor version too; Kubernetes does not support that. }
  max_surge: { type: amount, default: 33%, tunable: true, description: Extra VMs for each pool; 0 rebuilds agents in place. }
  max_unavailable: { type: amount, default: 1, tunable: true, description: Agents of a pool that may be down at once without surge. }
  side_by_side: { type: bool, default: true, tunable: true, description: Replace pools side by side where the quota of cores has room. }
  skip_checks: { type: list, default: [], tunable: true, description: "What to waive, each as `CHECK` or `CHECK:OBJECT`." }
  settle: { type: duration, default: 30s, tunable: true, description: Every fixed pause. }
  vm_timeout: { type: duration, default: 20m, tunable: true, description: How long a new VM may take to be healthy. }
  drain_timeout: { type: duration, optional: true, tunable: true, description: "How long each drain may take; by default 20m, or 60m on Azure Stack Hub." }
  volume_timeout: { type: duration, default: 10m, tunable: true, description: How long its volumes may then take to detach. }
  workload_timeout: { type: duration, default: 10m, tunable: true, description: How long evicted pods may take to be ready elsewhere; 0s does not wait. }
  delete_emptydir_data: { type: bool, optional: true, tunable: true, description: "Whether pods with an emptyDir may be evicted. Without it, those whose emptyDir is scratch space may." }
  evict_unmanaged_pods: { type: bool, default: false, tunable: true, description: Evict pods that no controller would make again. }
  etcd_snapshot: { type: bool, default: true, tunable: true, description: Snapshot each master's etcd disk before it is rebuilt. }
  way_back: { type: bool, default: true, tunable: true, description: Refuse unless a machine whose rebuild fails could be built again at its old version. }
  silent_master_is_broken: { type: bool, default: false, tunable: true, description: Take it as ill health if a rebuilt lone master does not answer at all. }

steps:
  generate:
    uses: aks-engine/generate-templates
    if: ${{ inputs.template_dir == () }}
    with:
      version: ${{ inputs.version }}
      generator: ${{ inputs.generator }}
      only_if_edited: true
  templates:
    uses: aks-engine/load-templates
    with:
      dir: ${{ steps.generate.outputs?.dir ?? inputs.template_dir }}
      version: ${{ inputs.version }}

  lone_master:
    uses: aks-engine/check-lone-master
    with:
      templates: ${{ steps.templates.outputs }}
      silent_master_is_broken: ${{ inputs.silent_master_is_broken }}
  revive:
    uses: ./parts/revive-master.yaml
    if: ${{ steps.lone_master.outputs.down }}
    uninterruptible: true
    with:
      templates: ${{ steps.templates.outputs }}
      master: ${{ steps.lone_master.outputs }}
      options: &options
        settle: ${{ inputs.settle }}
        vm_timeout: ${{ inputs.vm_timeout }}
        drain_timeout: ${{ inputs.drain_timeout }}
        volume_timeout: ${{ inputs.volume_timeout }}
        workload_timeout: ${{ inputs.workload_timeout }}
        delete_emptydir_data: ${{ inputs.delete_emptydir_data }}
        evict_unmanaged_pods: ${{ inputs.evict_unmanaged_pods }}
        skip_checks: ${{ inputs.skip_checks }}
        etcd_snapshot: ${{ inputs.etcd_snapshot }}
        way_back: ${{ inputs.way_back }}
        silent_master_is_broken: ${{ inputs.silent_master_is_broken }}

  lock:
    uses: kube/lock
    needs: [revive]

  monitor:                                   # ready nodes, etcd members and replicas, for the report
    uses: kube/monitor
    needs: [lock]

  operation:
    uses: kube/operation
    with:
      name: rollback
      version: ${{ inputs.version }}

  cluster:
    uses: aks-engine/discover
    needs: [lock, operation]
    with:
      version: ${{ inputs.version }}
      name_suffix: ${{ steps.templates.outputs.name_suffix }}
      direction: any                         # preflight judges that

  # An API server can go back within its minor version. Past that the masters stay, and are reported.
  plan:
    uses: aks-engine/plan
    with:
      cluster: ${{ steps.cluster.outputs }}
      templates: ${{ steps.templates.outputs }}
      side_by_side: ${{ inputs.side_by_side }}
      masters: ${{ inputs.force || (steps.cluster.outputs.control_plane?.minor ?? -1) == inputs.version.minor }}
      masters_last: true
      max_surge: ${{ inputs.max_surge }}
      max_unavailable: ${{ inputs.max_unavailable }}
      settle: ${{ inputs.settle }}

  preflight:
    uses: ./parts/checks.yaml
    with:
      templates: ${{ steps.templates.outputs }}
      cluster: ${{ steps.cluster.outputs }}
      plan: ${{ steps.plan.outputs }}
      direction: ${{ if inputs.force { "down" } else { "agents_down" } }}
      skip_checks: ${{ inputs.skip_checks }}
      options: *options

  before_upgrade:
    uses: core/hook
    needs: [preflight]
    with:
      name: before_upgrade
      context:
        masters: ${{ steps.plan.outputs.masters.map(|master| master.name) }}
        agents: ${{ steps.plan.outputs.old_agents }}
        under_way: ${{ steps.plan.outputs.under_way }}

  baseline:
    uses: kube/record-baseline
    description: Note what is ready now, to verify against.
    if: ${{ !steps.plan.outputs.nothing_to_do }}
    needs: [before_upgrade]
    with:
      version: ${{ inputs.version }}
      old_boots: ${{ steps.plan.outputs.old_boots }}

  # From here on, a finished machine that stops serving stops the run, and is brought back as the run ends.
  finished:
    uses: kube/note-finished
    if: ${{ !steps.plan.outputs.nothing_to_do }}
    needs: [baseline]
    with:
      version: ${{ inputs.version }}
    defer:
      uses: aks-engine/restore-failed
      with:
        templates: ${{ steps.templates.outputs }}
        plan: ${{ steps.plan.outputs }}
        silent_master_is_broken: ${{ inputs.silent_master_is_broken }}

  replace:
    description: Replace the agents, then the masters, with the autoscaler paused.
    needs: [finished]
    steps:
      pause_autoscaler:
        uses: kube/pause-autoscaler
        if: ${{ !steps.plan.outputs.nothing_to_do }}

      # Agents first, since no kubelet may be newer than an API server.
      agents:
        uses: ./parts/replace-pools.yaml
        needs: [pause_autoscaler]
        with:
          pools: ${{ steps.plan.outputs.pools }}
          pools_at_once: ${{ steps.plan.outputs.pools_at_once }}
          old_agents: ${{ steps.plan.outputs.old_agents }}
          under_way: ${{ steps.plan.outputs.under_way }}
          leftovers: ${{ steps.cluster.outputs.leftovers }}
          templates: ${{ steps.templates.outputs }}
          options: *options

      masters:
        uses: ./parts/replace-masters.yaml
        needs: [agents]
        with:
          masters: ${{ steps.plan.outputs.masters }}
          under_way: ${{ steps.plan.outputs.under_way }}
          templates: ${{ steps.templates.outputs }}
          options: *options

      after_control_plane:
        uses: core/hook
        with:
          name: after_control_plane
          context:
            masters: ${{ steps.masters.outputs.replaced }}
    outputs:
      masters: ${{ steps.masters.outputs.replaced }}
      agents: ${{ steps.agents.outputs.replaced }}

  tidy:
    uses: ./parts/tidy.yaml
    needs: [replace]

  verify:
    uses: ./verify.yaml
    needs: [tidy]
    with:
      version: ${{ inputs.version }}
      except: ${{ steps.plan.outputs.left_outdated }}
      baseline: ${{ steps.baseline?.outputs }}
      sizes: ${{ steps.cluster.outputs.sizes }}
      skip_checks: ${{ inputs.skip_checks }}
      workload_timeout: ${{ inputs.workload_timeout }}
    undo:                                    # a paid undo resets its block, so the next run plans anew
      uses: core/assert
      with: { that: true }

  # The apimodel names the version of the masters.
  save:
    uses: aks-engine/save-apimodel
    if: ${{ steps.plan.outputs.left_outdated.is_empty }}
    needs: [verify]
    commit: true
    with:
      templates: ${{ steps.templates.outputs }}

  forget_baseline:
    uses: kube/forget
    needs: [save]
    with: { key: baseline }

  unforce:                                   # every VM is newer than an unfinished refresh at this version
    uses: kube/forget
    needs: [save]
    with:
      key: forced-${{ inputs.version }}

  after_upgrade:
    uses: core/hook
    needs: [forget_baseline, unforce]
    with:
      name: after_upgrade
      context:
        masters: ${{ steps.replace.outputs.masters }}
        agents: ${{ steps.replace.outputs.agents.values().reduce(|all, pool| all + pool.replaced, []) }}
        left_outdated: ${{ steps.plan.outputs.left_outdated }}

outputs:
  version: ${{ inputs.version }}
  masters: ${{ steps.replace.outputs.masters }}
  pools: ${{ steps.replace.outputs.agents }}
  left_as_they_are: ${{ steps.plan.outputs.left_outdated }}
  apimodel_backup: ${{ steps.save.outputs?.backup }}
