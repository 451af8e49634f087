name: upgrade
description: Upgrade an aks-engine cluster by replacing its masters, then its agents.

inputs:
  version: { type: version, description: The Kubernetes version to upgrade to. }
  template_dir: { type: path, optional: true, tunable: true, description: The generator's output for that version; without it the generator is run. }
  generator: { type: path, optional: true, tunable: true, description: The program; by default aks-engine-azurestack or aks-engine on the PATH. }
  upgrade_windows_vhd: { type: bool, default: true, tunable: true, description: Move Windows nodes to the generator's own image. }
  control_plane_only: { type: bool, default: false, description: Leave the agents as they are. }
  pools: { type: list, optional: true, description: "Only these pools, of which the masters are `master`. With neither this nor `nodes`, all. An empty list is none." }
  nodes: { type: list, optional: true, description: "Only these machines, besides those of `pools`." }
  refresh: { type: bool, default: false, description: Replace machines at the version that they run already. }
  force: { type: bool, default: false, description: Allow any version and replace every VM. }
  max_surge: { type: amount, default: 33%, tunable: true, description: Extra VMs for each pool; 0 rebuilds agents in place. }
  max_unavailable: { type: amount, default: 1, tunable: true, description: Agents of a pool that may be down at once without surge. }
  canary: { type: bool, default: true, tunable: true, description: Lead each pool with one node alone. }
  side_by_side: { type: bool, default: true, tunable: true, description: Replace pools side by side where the quota of cores has room. }
  skip_checks: { type: list, default: [], tunable: true, description: "What to waive, each as `CHECK` or `CHECK:OBJECT`." }
  migrations: { type: path, optional: true, tunable: true, description: "Your own addon migrations: a migration's folder, or a folder of them." }
  skip_migrations: { type: list, default: [], tunable: true, description: The addons to leave as they are. }
  migration_values: { type: map, default: {}, tunable: true, description: "By addon, what its migration sees as `ctx.values`." }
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
  confirm: { type: bool, default: false, tunable: true, description: Show the plan and ask before the first change. }

steps:
  # A refresh keeps the cluster's own templates, unless a generator is named or the apimodel has been edited.
  generate:
    uses: aks-engine/generate-templates
    if: ${{ inputs.template_dir == () }}
    with:
      version: ${{ inputs.version }}
      generator: ${{ inputs.generator }}
      upgrade_windows_vhd: ${{ inputs.upgrade_windows_vhd }}
      only_if_edited: ${{ inputs.refresh && inputs.generator == () }}
  templates:
    uses: aks-engine/load-templates
    with:
      dir: ${{ steps.generate.outputs?.dir ?? inputs.template_dir }}
      version: ${{ inputs.version }}

  # A run that died while it rebuilt the only master left no API, so this comes before the lock.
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
      name: ${{ if inputs.refresh { "node-refresh" } else { "upgrade" } }}
      version: ${{ inputs.version }}
      pools: ${{ inputs.pools }}
      nodes: ${{ inputs.nodes }}
      digest: ${{ steps.templates.outputs.digest }}

  cluster:
    uses: aks-engine/discover
    needs: [lock, operation]
    with:
      version: ${{ inputs.version }}
      name_suffix: ${{ steps.templates.outputs.name_suffix }}
      direction: any                         # preflight judges that

  apimodel:
    uses: aks-engine/read-apimodel

  # Under `force` or `refresh` the version does not tell old VMs from new, so the old ones are listed in the cluster.
  forced:
    uses: kube/recall
    if: ${{ inputs.force || inputs.refresh }}
    needs: [cluster]
    with:
      key: forced-${{ inputs.version }}
      per_operation: true
      adopt: ${{ steps.apimodel.outputs.version != inputs.version }}   # no refresh lists VMs under another version than the apimodel's

  same_version:
    uses: core/assert
    if: ${{ inputs.refresh }}
    with:
      that: ${{ steps.cluster.outputs.control_plane == inputs.version }}
      message: the masters do not run ${{ inputs.version }}, so this would be an upgrade and no refresh

  plan:
    uses: aks-engine/plan
    needs: [same_version]
    with:
      cluster: ${{ steps.cluster.outputs }}
      templates: ${{ steps.templates.outputs }}
      canary: ${{ inputs.canary }}
      side_by_side: ${{ inputs.side_by_side }}
      agents: ${{ !inputs.control_plane_only }}
      pools: ${{ inputs.pools }}
      nodes: ${{ inputs.nodes }}
      also_replace: ${{ if steps.forced.status == "skipped" { [] } else { steps.forced.outputs?.value ?? steps.cluster.outputs.vm_ids } }}
      max_surge: ${{ inputs.max_surge }}
      max_unavailable: ${{ inputs.max_unavailable }}
      settle: ${{ inputs.settle }}

  preflight:
    uses: ./parts/checks.yaml
    with:
      templates: ${{ steps.templates.outputs }}
      cluster: ${{ steps.cluster.outputs }}
      plan: ${{ steps.plan.outputs }}
      direction: ${{ if inputs.force { "any" } else { "up" } }}
      skip_checks: ${{ inputs.skip_checks }}
      options: *options
      migrations: >-
        ${{ if !inputs.refresh && !steps.plan.outputs.selects_nothing { #{ folder: inputs.migrations, skip: inputs.skip_migrations, values: inputs.migration_values } } }}

  confirm:
    uses: core/approve
    if: ${{ inputs.confirm && !(steps.plan.outputs.nothing_to_do && steps.preflight.outputs.hops.is_empty) }}
    needs: [preflight]
    with:
      message: ${{ steps.plan.outputs.summary + steps.preflight.outputs.hops_summary + steps.preflight.outputs.workloads_summary }}
      or_refuse: true

  before_upgrade:
    uses: core/hook
    needs: [confirm]
    with:
      name: before_upgrade
      context:
        masters: ${{ steps.plan.outputs.masters.map(|master| master.name) }}
        agents: ${{ steps.plan.outputs.old_agents }}
        under_way: ${{ steps.plan.outputs.under_way }}

  remember:
    uses: kube/remember
    if: ${{ (inputs.force || inputs.refresh) && !steps.plan.outputs.selects_nothing }}
    needs: [before_upgrade]
    with:
      key: forced-${{ inputs.version }}
      value: ${{ steps.forced.outputs?.value ?? steps.cluster.outputs.vm_ids }}
      per_operation: true

  baseline:
    uses: kube/record-baseline
    description: Note what is ready now, to verify against.
    if: ${{ !steps.plan.outputs.nothing_to_do }}
    needs: [before_upgrade]
    with:
      version: ${{ inputs.version }}
      old_boots: ${{ steps.plan.outputs.old_boots }}

  addons_first:
    uses: ./parts/take-hops.yaml
    if: ${{ steps.preflight.outputs.hops.some(|hop| hop.phase == "before_control_plane") }}
    needs: [baseline]
    with:
      hops: ${{ steps.preflight.outputs.hops.filter(|hop| hop.phase == "before_control_plane") }}

  # From here on, a finished machine that stops serving stops the run, and is brought back as the run ends.
  finished:
    uses: kube/note-finished
    if: ${{ !steps.plan.outputs.nothing_to_do }}
    needs: [addons_first]
    with:
      version: ${{ if !inputs.force && !inputs.refresh { inputs.version } }}
      nodes: >-
        ${{ if steps.forced.outputs?.value != () {
          steps.cluster.outputs.pools.values().reduce(|all, pool| all + pool.machines, steps.cluster.outputs.masters.machines)
            .filter(|machine| !(machine.vm_id in (steps.forced.outputs?.value ?? []))).map(|machine| machine.name) } else { [] } }}
    defer:
      uses: aks-engine/restore-failed
      with:
        templates: ${{ steps.templates.outputs }}
        plan: ${{ steps.plan.outputs }}
        silent_master_is_broken: ${{ inputs.silent_master_is_broken }}

  replace:
    description: Replace the masters, then the agents, with the autoscaler paused.
    needs: [finished, remember]
    steps:
      pause_autoscaler:                      # until this block ends, however it ends
        uses: kube/pause-autoscaler
        if: ${{ !steps.plan.outputs.nothing_to_do }}

      # The last master's old disk goes while the agents are under way, or else as this block ends.
      owe_last_disk:
        uses: core/assert
        if: &has_masters ${{ !steps.plan.outputs.masters.is_empty }}
        needs: [pause_autoscaler]
        with: { that: true }
        defer: &last_disk
          uses: aks-engine/clear-away
          with:
            templates: ${{ steps.templates.outputs }}
            name: ${{ steps.plan.outputs.masters[-1].name }}
            successor: ${{ steps.plan.outputs.masters[-1].name }}
      last_disk:
        <<: *last_disk
        if: *has_masters
        needs: [masters]

      masters:
        uses: ./parts/replace-masters.yaml
        needs: [owe_last_disk]
        with:
          clear_later: ${{ steps.plan.outputs.masters.extract(-1).map(|master| master.name) }}
          masters: ${{ steps.plan.outputs.masters }}
          under_way: ${{ steps.plan.outputs.under_way }}
          templates: ${{ steps.templates.outputs }}
          options: *options

      # No kubelet may be newer than an API server.
      control_plane:
        uses: kube/check-control-plane
        if: &selects_something ${{ !steps.plan.outputs.selects_nothing }}
        needs: [masters]
        with:
          version: ${{ inputs.version }}
        undo: &plan_again                    # a paid undo resets its block, so the next run plans anew
          uses: core/assert
          with: { that: true }

      after_control_plane:
        uses: core/hook
        if: *selects_something
        needs: [control_plane]
        commit: true
        with:
          name: after_control_plane
          context:
            masters: ${{ steps.masters.outputs.replaced }}

      addons:
        uses: ./parts/take-hops.yaml
        if: ${{ steps.preflight.outputs.hops.some(|hop| hop.phase == "after_control_plane") }}
        needs: [after_control_plane]
        with:
          hops: ${{ steps.preflight.outputs.hops.filter(|hop| hop.phase == "after_control_plane") }}

      agents:
        uses: ./parts/replace-pools.yaml
        needs: [addons]
        with:
          pools: ${{ steps.plan.outputs.pools }}
          pools_at_once: ${{ steps.plan.outputs.pools_at_once }}
          old_agents: ${{ steps.plan.outputs.old_agents }}
          under_way: ${{ steps.plan.outputs.under_way }}
          canary: ${{ inputs.canary }}
          leftovers: ${{ steps.cluster.outputs.leftovers }}
          templates: ${{ steps.templates.outputs }}
          options: *options
    outputs:
      masters: ${{ steps.masters.outputs.replaced }}
      agents: ${{ steps.agents.outputs.replaced }}
      hops: ${{ steps.addons.outputs?.hops ?? [] }}

  tidy:
    uses: ./parts/tidy.yaml
    needs: [replace]

  verify:
    uses: ./verify.yaml
    if: *selects_something
    needs: [tidy]
    with:
      version: ${{ inputs.version }}
      except: ${{ steps.plan.outputs.left_outdated }}
      baseline: ${{ steps.baseline?.outputs }}
      sizes: ${{ steps.cluster.outputs.sizes }}
      skip_checks: ${{ inputs.skip_checks }}
      workload_timeout: ${{ inputs.workload_timeout }}
    undo: *plan_again

  save:
    uses: aks-engine/save-apimodel
    if: *selects_something
    needs: [verify]
    commit: true
    with:
      templates: ${{ steps.templates.outputs }}

  snapshots:
    uses: aks-engine/list-snapshots
    needs: [verify]
    with:
      templates: ${{ steps.templates.outputs }}

  forget_baseline:
    uses: kube/forget
    if: *selects_something
    needs: [save]
    with: { key: baseline }

  # These may be irreversible, so they wait until the upgrade is verified.
  addons_last:
    uses: ./parts/take-hops.yaml
    if: ${{ steps.preflight.outputs.hops.some(|hop| hop.phase == "after_nodes") }}
    needs: [forget_baseline, snapshots]
    with:
      hops: ${{ steps.preflight.outputs.hops.filter(|hop| hop.phase == "after_nodes") }}

  after_upgrade:
    uses: core/hook
    needs: [addons_last]
    with:
      name: after_upgrade
      context:
        masters: ${{ steps.replace.outputs.masters }}
        agents: ${{ steps.replace.outputs.agents.values().reduce(|all, pool| all + pool.replaced, []) }}
        left_outdated: ${{ steps.plan.outputs.left_outdated }}

  unforce:
    uses: kube/forget
    if: *selects_something
    needs: [after_upgrade]
    with:
      key: forced-${{ inputs.version }}

outputs:
  version: ${{ inputs.version }}
  masters: ${{ steps.replace.outputs.masters }}
  pools: ${{ steps.replace.outputs.agents }}
  left_outdated: ${{ steps.plan.outputs.left_outdated }}
  migrated: ${{ (steps.addons_first.outputs?.hops ?? []) + steps.replace.outputs.hops + (steps.addons_last.outputs?.hops ?? []) }}
  waiting_hops: ${{ steps.preflight.outputs.waiting_hops }}
  etcd_snapshots: ${{ steps.snapshots.outputs.names }}
  apimodel_backup: ${{ steps.save.outputs?.backup }}
