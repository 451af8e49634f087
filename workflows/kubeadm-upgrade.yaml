name: kubeadm-upgrade
description: Upgrade a kubeadm cluster in place, over SSH.

inputs:
  version: { type: version, description: The Kubernetes version to upgrade to. }
  install: { type: workflow, default: ./parts/kubeadm/install.yaml, description: "How the programs reach a node. It takes `node`, `version` and `part`." }
  control_plane_only: { type: bool, default: false, description: Leave the workers as they are. }
  nodes: { type: list, optional: true, description: "Only these workers. Without it, all. An empty list is none." }
  except: { type: list, default: [], description: Workers to leave as they are. }
  max_unavailable: { type: amount, default: 1, tunable: true, description: Workers that may be down at once. }
  canary: { type: bool, default: true, tunable: true, description: Lead the workers with one alone. }
  skip_checks: { type: list, default: [], tunable: true, description: "What to waive, each as `CHECK` or `CHECK:OBJECT`." }
  ignore_preflight_errors: { type: list, default: [], tunable: true, description: Checks of kubeadm's own to waive. }
  kubeadm_arguments: { type: list, default: [], tunable: true, description: "Further arguments for `kubeadm upgrade` on every node." }
  apply_arguments: { type: list, default: [], tunable: true, description: "Those for `kubeadm upgrade apply` alone, such as --force." }
  control_plane_arguments: { type: list, default: [], tunable: true, description: "Those for the control-plane nodes, such as --patches=DIR." }
  worker_arguments: { type: list, default: [], tunable: true, description: Those for the workers. }
  migrations: { type: path, optional: true, tunable: true, description: "Your own addon migrations: a migration's folder, or a folder of them." }
  skip_migrations: { type: list, default: [], tunable: true, description: The addons to leave as they are. }
  migration_values: { type: map, default: {}, tunable: true, description: "By addon, what its migration sees as `ctx.values`." }
  settle: { type: duration, default: 30s, tunable: true, description: Every fixed pause. }
  kubeadm_timeout: { type: duration, default: 30m, tunable: true, description: How long kubeadm may take on one node. }
  node_timeout: { type: duration, default: 10m, tunable: true, description: How long a node may then take to be healthy. }
  drain_timeout: { type: duration, default: 20m, tunable: true, description: How long each drain may take. }
  volume_timeout: { type: duration, default: 10m, tunable: true, description: How long its volumes may then take to detach. }
  workload_timeout: { type: duration, default: 10m, tunable: true, description: How long evicted pods may take to be ready; 0s does not wait. }
  delete_emptydir_data: { type: bool, optional: true, tunable: true, description: "Whether pods with an emptyDir may be evicted. Without it, those whose emptyDir is scratch space may." }
  evict_unmanaged_pods: { type: bool, default: false, tunable: true, description: Evict pods that no controller would make again. }
  etcd_snapshot: { type: bool, default: true, tunable: true, description: Snapshot etcd before the control plane is touched. }
  confirm: { type: bool, default: false, tunable: true, description: Show the plan and ask before the first change. }

steps:
  lock:
    uses: kube/lock

  monitor:                                   # ready nodes, etcd members and replicas, for the report
    uses: kube/monitor
    needs: [lock]

  operation:
    uses: kube/operation
    with:
      name: kubeadm-upgrade
      version: ${{ inputs.version }}

  plan:
    uses: kubeadm/plan
    needs: [lock, operation]
    with:
      version: ${{ inputs.version }}
      control_plane_only: ${{ inputs.control_plane_only }}
      nodes: ${{ inputs.nodes }}
      except: ${{ inputs.except }}
      max_unavailable: ${{ inputs.max_unavailable }}
      canary: ${{ inputs.canary }}

  preflight:
    uses: ./parts/kubeadm/checks.yaml
    with:
      version: ${{ inputs.version }}
      plan: ${{ steps.plan.outputs }}
      skip_checks: ${{ inputs.skip_checks }}
      arguments: &arguments
        all: ${{ inputs.kubeadm_arguments }}
        apply: ${{ inputs.apply_arguments }}
        control_plane: ${{ inputs.control_plane_arguments }}
        workers: ${{ inputs.worker_arguments }}
      migrations:
        folder: ${{ inputs.migrations }}
        skip: ${{ inputs.skip_migrations }}
        values: ${{ inputs.migration_values }}
      options: &options
        settle: ${{ inputs.settle }}
        max_unavailable: ${{ inputs.max_unavailable }}
        node_timeout: ${{ inputs.node_timeout }}
        drain_timeout: ${{ inputs.drain_timeout }}
        volume_timeout: ${{ inputs.volume_timeout }}
        workload_timeout: ${{ inputs.workload_timeout }}
        delete_emptydir_data: ${{ inputs.delete_emptydir_data }}
        evict_unmanaged_pods: ${{ inputs.evict_unmanaged_pods }}
        skip_checks: ${{ inputs.skip_checks }}
        etcd_snapshot: ${{ inputs.etcd_snapshot }}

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
        masters: ${{ steps.plan.outputs.masters.map(|node| node.name) }}
        agents: ${{ steps.plan.outputs.workers.map(|node| node.name) }}
        under_way: ${{ steps.plan.outputs.under_way }}

  snapshot:
    uses: kubeadm/snapshot-etcd
    if: ${{ inputs.etcd_snapshot && !steps.plan.outputs.control_plane.is_empty }}
    needs: [before_upgrade]
    retry: { attempts: 4, delay: 30s }

  baseline:
    uses: kube/record-baseline
    description: Note what is ready now, to verify against.
    if: ${{ !steps.plan.outputs.nothing_to_do }}
    needs: [snapshot]
    with:
      version: ${{ inputs.version }}

  prepare:
    description: Install kubeadm, fetch the kubelet and try both on every node, so that none goes down for a program that would fail.
    needs: [baseline]
    defer:                                   # a paid defer runs its step again on resume: a node may
      uses: core/assert                      # have joined since, or a mirror or a folder been mended
      with: { that: true }
    steps:
      nodes:
        for_each:
          items: ${{ steps.plan.outputs.hosts + steps.plan.outputs.bystanders }}
          as: node
          concurrency: 8
        uses: ${{ inputs.install }}
        with:
          node: ${{ node }}
          version: ${{ inputs.version }}
          part: ${{ if node in steps.plan.outputs.hosts { "kubeadm" } else { "images" } }}
      programs:
        uses: kubeadm/inspect-programs
        needs: [nodes]
        with:
          version: ${{ inputs.version }}
          nodes: ${{ steps.plan.outputs.hosts }}
          control_plane: ${{ steps.plan.outputs.control_plane.map(|node| node.name) }}
          arguments: *arguments
          ignore_preflight_errors: ${{ inputs.ignore_preflight_errors }}
      known:
        uses: ./parts/check-names.yaml
      verdict:
        uses: core/verdict
        if: ${{ !steps.programs.outputs.findings.is_empty }}
        with:
          findings: ${{ steps.programs.outputs.findings }}
          skip: ${{ inputs.skip_checks }}
          elsewhere: ${{ steps.known.outputs.names.filter(|name| !(name in steps.known.outputs.of_programs)) }}
          # These must not keep a half-upgraded node down. Each node's own turn checks both again.
          warn_only: ${{ if steps.plan.outputs.under_way.is_empty { [] } else { ["kubelet_flags", "kubeadm_preflight"] } }}

  addons_first:
    uses: ./parts/take-hops.yaml
    if: ${{ steps.preflight.outputs.hops.some(|hop| hop.phase == "before_control_plane") }}
    needs: [prepare]
    with:
      hops: ${{ steps.preflight.outputs.hops.filter(|hop| hop.phase == "before_control_plane") }}

  # From here on, a finished node that stops serving stops the run.
  finished:
    uses: kube/note-finished
    needs: [addons_first]
    with:
      version: ${{ inputs.version }}

  upgrade:
    description: Upgrade the control plane, then its kubelets, then the workers, with the autoscaler paused.
    needs: [finished]
    steps:
      pause_autoscaler:                      # until this block ends, however it ends
        uses: kube/pause-autoscaler
        if: ${{ !steps.plan.outputs.nothing_to_do }}

      control_plane:
        uses: ./parts/kubeadm/control-plane.yaml
        needs: [pause_autoscaler]
        with:
          nodes: ${{ steps.plan.outputs.control_plane }}
          under_way: ${{ steps.plan.outputs.under_way }}
          options: *options
          kubeadm:
            <<: &kubeadm
              version: ${{ inputs.version }}
              ignore_preflight_errors: ${{ inputs.ignore_preflight_errors }}
              timeout: ${{ inputs.kubeadm_timeout }}
            arguments: ${{ inputs.kubeadm_arguments + inputs.control_plane_arguments }}
            apply_arguments: ${{ inputs.apply_arguments }}

      # Only now, since no kubelet may be newer than an API server.
      masters:
        uses: ./parts/service-nodes.yaml
        needs: [control_plane]
        with:
          nodes: ${{ steps.plan.outputs.masters }}
          <<: &service
            under_way: ${{ steps.plan.outputs.under_way }}
            options: *options
            kubeadm:
              <<: *kubeadm
              arguments: ${{ inputs.kubeadm_arguments + inputs.worker_arguments }}
            install: ${{ inputs.install }}

      api_servers:
        uses: kube/check-control-plane
        needs: [masters]
        with:
          version: ${{ inputs.version }}

      after_control_plane:
        uses: core/hook
        needs: [api_servers]
        with:
          name: after_control_plane
          context:
            masters: ${{ steps.masters.outputs.done }}

      addons:
        uses: ./parts/take-hops.yaml
        if: ${{ steps.preflight.outputs.hops.some(|hop| hop.phase == "after_control_plane") }}
        needs: [after_control_plane]
        with:
          hops: ${{ steps.preflight.outputs.hops.filter(|hop| hop.phase == "after_control_plane") }}

      workers:
        uses: ./parts/service-nodes.yaml
        needs: [addons]
        with:
          nodes: ${{ steps.plan.outputs.workers }}
          window: ${{ steps.plan.outputs.window }}
          canary: ${{ inputs.canary }}
          <<: *service

      after_pool:
        uses: core/hook
        if: ${{ !steps.workers.outputs.done.is_empty }}
        with:
          name: after_pool
          context:
            pool: workers
            agents: ${{ steps.workers.outputs.done }}
    outputs:
      masters: ${{ steps.masters.outputs.done }}
      workers: ${{ steps.workers.outputs.done }}
      hops: ${{ steps.addons.outputs?.hops ?? [] }}

  tidy:
    uses: ./parts/tidy.yaml
    needs: [upgrade]

  verify:
    uses: ./parts/verify-cluster.yaml
    needs: [tidy]
    with:
      version: ${{ inputs.version }}
      except: ${{ steps.plan.outputs.left + inputs.except }}
      baseline: ${{ steps.baseline?.outputs }}
      skip_checks: ${{ inputs.skip_checks }}
      workload_timeout: ${{ inputs.workload_timeout }}
    undo:                                    # a paid undo resets its block, so the next run plans anew
      uses: core/assert
      with: { that: true }

  forget_baseline:
    uses: kube/forget
    needs: [verify]
    commit: true
    with: { key: baseline }

  # These may be irreversible, so they wait until the upgrade is verified.
  addons_last:
    uses: ./parts/take-hops.yaml
    if: ${{ steps.preflight.outputs.hops.some(|hop| hop.phase == "after_nodes") }}
    needs: [forget_baseline]
    with:
      hops: ${{ steps.preflight.outputs.hops.filter(|hop| hop.phase == "after_nodes") }}

  after_upgrade:
    uses: core/hook
    needs: [addons_last]
    with:
      name: after_upgrade
      context:
        masters: ${{ steps.upgrade.outputs.masters }}
        agents: ${{ steps.upgrade.outputs.workers }}
        left_outdated: ${{ steps.plan.outputs.left }}

outputs:
  version: ${{ inputs.version }}
  masters: ${{ steps.upgrade.outputs.masters }}
  workers: ${{ steps.upgrade.outputs.workers }}
  left_outdated: ${{ steps.plan.outputs.left }}
  migrated: ${{ (steps.addons_first.outputs?.hops ?? []) + steps.upgrade.outputs.hops + (steps.addons_last.outputs?.hops ?? []) }}
  waiting_hops: ${{ steps.preflight.outputs.waiting_hops }}
  etcd_snapshot: ${{ steps.snapshot?.outputs }}
