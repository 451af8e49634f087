name: preflight
description: Report all that could stop an upgrade, changing nothing.

inputs:
  version: { type: version, description: The Kubernetes version to upgrade to. }
  template_dir: { type: path, optional: true, tunable: true, description: The generator's output for that version; without it the generator is run. }
  generator: { type: path, optional: true, tunable: true, description: The program; by default aks-engine-azurestack or aks-engine on the PATH. }
  upgrade_windows_vhd: { type: bool, default: true, tunable: true, description: Move Windows nodes to the generator's own image. }
  control_plane_only: { type: bool, default: false, description: Leave the agents as they are. }
  pools: { type: list, optional: true, description: "Only these pools, of which the masters are `master`. With neither this nor `nodes`, all. An empty list is none." }
  nodes: { type: list, optional: true, description: "Only these machines, besides those of `pools`." }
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
  delete_emptydir_data: { type: bool, optional: true, tunable: true, description: "Whether pods with an emptyDir may be evicted. Without it, those whose emptyDir is scratch space may." }
  evict_unmanaged_pods: { type: bool, default: false, tunable: true, description: Evict pods that no controller would make again. }
  etcd_snapshot: { type: bool, default: true, tunable: true, description: Snapshot each master's etcd disk before it is rebuilt. }
  way_back: { type: bool, default: true, tunable: true, description: Refuse unless a machine whose rebuild fails could be built again at its old version. }

steps:
  generate:
    uses: aks-engine/generate-templates
    if: ${{ inputs.template_dir == () }}
    with:
      version: ${{ inputs.version }}
      generator: ${{ inputs.generator }}
      upgrade_windows_vhd: ${{ inputs.upgrade_windows_vhd }}
  templates:
    uses: aks-engine/load-templates
    with:
      dir: ${{ steps.generate.outputs?.dir ?? inputs.template_dir }}
      version: ${{ inputs.version }}

  cluster:
    uses: aks-engine/discover
    with:
      version: ${{ inputs.version }}
      name_suffix: ${{ steps.templates.outputs.name_suffix }}
      direction: any                         # the checks judge that

  plan:
    uses: aks-engine/plan
    with:
      cluster: ${{ steps.cluster.outputs }}
      templates: ${{ steps.templates.outputs }}
      canary: ${{ inputs.canary }}
      side_by_side: ${{ inputs.side_by_side }}
      agents: ${{ !inputs.control_plane_only }}
      pools: ${{ inputs.pools }}
      nodes: ${{ inputs.nodes }}
      also_replace: ${{ if inputs.force { steps.cluster.outputs.vm_ids } else { [] } }}
      max_surge: ${{ inputs.max_surge }}
      max_unavailable: ${{ inputs.max_unavailable }}
      settle: ${{ inputs.settle }}

  checks:
    uses: ./parts/checks.yaml
    with:
      templates: ${{ steps.templates.outputs }}
      cluster: ${{ steps.cluster.outputs }}
      plan: ${{ steps.plan.outputs }}
      direction: ${{ if inputs.force { "any" } else { "up" } }}
      skip_checks: ${{ inputs.skip_checks }}
      migrations:
        folder: ${{ inputs.migrations }}
        skip: ${{ inputs.skip_migrations }}
        values: ${{ inputs.migration_values }}
      options:
        delete_emptydir_data: ${{ inputs.delete_emptydir_data }}
        evict_unmanaged_pods: ${{ inputs.evict_unmanaged_pods }}
        skip_checks: ${{ inputs.skip_checks }}
        etcd_snapshot: ${{ inputs.etcd_snapshot }}
        way_back: ${{ inputs.way_back }}

outputs:
  plan: ${{ steps.plan.outputs.summary + steps.checks.outputs.hops_summary + steps.checks.outputs.workloads_summary }}
  findings: ${{ steps.checks.outputs.findings }}
