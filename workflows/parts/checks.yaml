name: checks
description: Check all that could stop a plan, side by side, and refuse on any blocker.

inputs:
  templates: { type: map, description: The outputs of aks-engine/load-templates. }
  cluster: { type: map, description: The outputs of aks-engine/discover. }
  plan: { type: map, description: The outputs of aks-engine/plan. }
  direction: { type: string, description: "Which way the version may move, as for aks-engine/discover." }
  skip_checks: { type: list, description: Checks to waive. }
  options: { type: map, description: The drain and snapshot settings of upgrade.yaml. }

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

  keys:
    uses: aks-engine/inspect-keys

  machines:
    uses: aks-engine/inspect-machines
    with:
      cluster: ${{ inputs.cluster }}
      plan: ${{ inputs.plan }}
      direction: ${{ inputs.direction }}

  workloads:
    uses: kube/inspect-workloads
    with:
      nodes: ${{ inputs.plan.replaced }}
      delete_emptydir_data: ${{ inputs.options.delete_emptydir_data }}
      evict_unmanaged_pods: ${{ inputs.options.evict_unmanaged_pods }}

  apis:                                      # too late once a master is on its way to the new version
    uses: kube/inspect-apis
    if: ${{ !inputs.plan.masters.is_empty && !(inputs.plan.masters[0].name in inputs.plan.under_way) }}
    with:
      from: ${{ inputs.cluster.control_plane ?? inputs.cluster.target }}
      to: ${{ inputs.cluster.target }}

  verdict:
    uses: core/verdict
    with:
      findings: >-
        ${{ steps.machines.outputs.findings + steps.keys.outputs.findings + steps.templates.outputs.findings
          + steps.azure.outputs.findings + steps.workloads.outputs.findings + (steps.apis.outputs?.findings ?? []) }}
      skip: ${{ inputs.skip_checks }}
      # These must not keep a half-built machine down. The steps that delete one guard themselves.
      warn_only: >-
        ${{ if inputs.plan.under_way.is_empty { [] } else { ["images", "vm_sizes", "cores", "vm_quota", "disk_quota", "addresses",
          "availability_sets", "certificates", "budgets", "lost_pods", "webhooks"] } }}
      checks: [
        validation, shape, etcd_version, service_principal, images, vm_sizes, cores, vm_quota, disk_quota, addresses,
        availability_sets, locks, permissions, parameters, boot_versions, removed_flags, unconfigured_flags, keys, certificates,
        cluster_identity, version_skew, quorum, etcd_health, nodes_ready, orphans, budgets, lost_pods, webhooks, removed_apis,
        same_cluster, new_boots, marks, workloads, pool_sizes, leaks,
      ]

outputs:
  findings: ${{ steps.verdict.outputs.findings }}
