name: cluster-checks
description: The checks before an upgrade that need only the Kubernetes API, whatever made the cluster.

inputs:
  nodes: { type: list, description: The nodes that are going to be drained. }
  drains: { type: list, optional: true, description: The `drains` of the plan. }
  from: { type: version, optional: true, description: "What the control plane runs, if it has yet to start on its way." }
  to: { type: version }
  options: { type: map, description: The drain settings of upgrade.yaml. }
  migrations: { type: map, optional: true, description: "The `folder`, `skip` and `values` for addon/survey. Without them, no addon is looked at." }
  template_dir: { type: path, optional: true }
  leaves_agents: { type: bool }
  repairs: { type: bool }

steps:
  workloads:
    uses: kube/inspect-workloads
    with:
      nodes: ${{ inputs.nodes }}
      drains: ${{ inputs.drains }}
      delete_emptydir_data: ${{ inputs.options.delete_emptydir_data }}
      evict_unmanaged_pods: ${{ inputs.options.evict_unmanaged_pods }}
      skip_checks: ${{ inputs.options.get("skip_checks") }}

  apis:
    uses: kube/inspect-apis
    if: ${{ inputs.from != () }}
    with:
      from: ${{ inputs.from ?? inputs.to }}
      to: ${{ inputs.to }}

  addons:
    uses: addon/survey
    if: ${{ inputs.migrations != () }}
    with:
      template_dir: ${{ inputs.template_dir }}
      migrations: ${{ inputs.migrations.get("folder") }}
      skip: ${{ inputs.migrations.skip }}
      values: ${{ inputs.migrations.values }}
      leaves_agents: ${{ inputs.leaves_agents }}
      repairs: ${{ inputs.repairs }}

outputs:
  findings: ${{ steps.workloads.outputs.findings + (steps.apis.outputs?.findings ?? []) + (steps.addons.outputs?.findings ?? []) }}
  hops: ${{ steps.addons.outputs?.hops ?? [] }}
  waiting_hops: ${{ steps.addons.outputs?.waiting ?? [] }}
  hops_summary: ${{ steps.addons.outputs?.summary ?? "" }}
  workloads_summary: ${{ steps.workloads.outputs.summary }}
