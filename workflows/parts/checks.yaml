name: checks
description: Check all that could stop a plan, side by side, and refuse on any blocker.

inputs:
  templates: { type: map, description: The outputs of aks-engine/load-templates. }
  cluster: { type: map, description: The outputs of aks-engine/discover. }
  plan: { type: map, description: The outputs of aks-engine/plan. }
  direction: { type: string, description: "Which way the version may move, as for aks-engine/discover." }
  skip_checks: { type: list, description: Checks to waive. }
  options: { type: map, description: The drain and snapshot settings of upgrade.yaml. }
  migrations: { type: map, optional: true, description: "The `folder`, `skip` and `values` for addon/survey. Without them, no addon is looked at." }

steps:
  azure:
    uses: aks-engine/inspect-azure
    with:
      templates: ${{ inputs.templates }}
      cluster: ${{ inputs.cluster }}
      plan: ${{ inputs.plan }}
      etcd_snapshot: ${{ inputs.options.etcd_snapshot }}

  templates:
    uses: aks-engine/inspect-templates
    with:
      templates: ${{ inputs.templates }}
      pools: ${{ inputs.plan.samples.map(|sample| sample.pool) }}

  way_back:
    uses: aks-engine/inspect-way-back
    with:
      templates: ${{ inputs.templates }}
      plan: ${{ inputs.plan }}
      required: ${{ inputs.options.get("way_back") }}

  keys:
    uses: aks-engine/inspect-keys

  machines:
    uses: aks-engine/inspect-machines
    with:
      cluster: ${{ inputs.cluster }}
      plan: ${{ inputs.plan }}
      direction: ${{ inputs.direction }}

  cluster:
    uses: ./cluster-checks.yaml
    with:
      nodes: ${{ inputs.plan.replaced }}
      drains: ${{ inputs.plan.get("drains") }}
      # Removed APIs are found too late once a master is on its way to the new version.
      from: >-
        ${{ if !inputs.plan.masters.is_empty && !(inputs.plan.masters[0].name in inputs.plan.under_way) {
          inputs.cluster.control_plane ?? inputs.cluster.target } }}
      to: ${{ inputs.cluster.target }}
      options: ${{ inputs.options }}
      migrations: ${{ inputs.migrations }}
      template_dir: ${{ inputs.templates.dir }}
      leaves_agents: ${{ !inputs.plan.left_outdated.is_empty }}
      repairs: ${{ !inputs.plan.under_way.is_empty }}

  known:
    uses: ./check-names.yaml

  verdict:
    uses: core/verdict
    with:
      findings: >-
        ${{ steps.machines.outputs.findings + steps.keys.outputs.findings + steps.templates.outputs.findings
          + steps.azure.outputs.findings + steps.way_back.outputs.findings + steps.cluster.outputs.findings }}
      skip: ${{ inputs.skip_checks }}
      # These must not keep a half-built machine down. The steps that drain or delete another guard it, and its data, themselves.
      warn_only: >-
        ${{ if inputs.plan.under_way.is_empty { [] } else { ["images", "vm_sizes", "cores", "vm_quota", "disk_quota", "nic_quota", "addresses",
          "availability_sets", "deployment_history", "boot_scripts", "extensions", "tags", "key_vaults", "certificates", "budgets", "lost_pods", "way_back", "webhooks", "in_tree_volumes", "addon_migrations", "max_unavailable",
          "local_data", "outages"] } }}
      checks: ${{ steps.known.outputs.names }}
      elsewhere: ${{ steps.known.outputs.of_outcome }}

outputs:
  findings: ${{ steps.verdict.outputs.findings }}
  hops: ${{ steps.cluster.outputs.hops }}
  waiting_hops: ${{ steps.cluster.outputs.waiting_hops }}
  hops_summary: ${{ steps.cluster.outputs.hops_summary }}
  workloads_summary: ${{ steps.cluster.outputs.workloads_summary }}
