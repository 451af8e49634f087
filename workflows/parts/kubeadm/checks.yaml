name: checks
description: Check all that could stop a kubeadm upgrade, side by side, and refuse on any blocker.

inputs:
  version: { type: version }
  plan: { type: map, description: The outputs of kubeadm/plan. }
  skip_checks: { type: list, description: Checks to waive. }
  arguments: { type: map, description: "kubeadm's arguments, by role." }
  options: { type: map, description: The drain and snapshot settings of kubeadm-upgrade.yaml. }
  migrations: { type: map, description: "The `folder`, `skip` and `values` for addon/survey." }

steps:
  hosts:
    uses: ssh/inspect-hosts
    with:
      nodes: ${{ inputs.plan.hosts }}

  control_plane:
    uses: kubeadm/inspect-control-plane
    with:
      nodes: ${{ inputs.plan.control_plane.map(|node| node.name) }}
      under_way: ${{ inputs.plan.under_way }}
      etcd_snapshot: ${{ inputs.options.etcd_snapshot }}

  nodes:
    uses: kubeadm/inspect-nodes
    with:
      version: ${{ inputs.version }}
      # One that is a blocker already would only be named twice.
      nodes: >-
        ${{ inputs.plan.hosts.filter(|node| !steps.hosts.outputs.findings.some(|it| it.object == node
          && !(it.check in inputs.skip_checks) && !((it.check + ":" + node) in inputs.skip_checks))) }}
      control_plane: ${{ inputs.plan.control_plane.map(|node| node.name) }}
      under_way: ${{ inputs.plan.under_way }}
      arguments: ${{ inputs.arguments }}

  cluster:
    uses: ../cluster-checks.yaml
    with:
      nodes: ${{ inputs.plan.names }}
      drains: ${{ inputs.plan.get("drains") }}
      from: ${{ if !inputs.plan.control_plane.is_empty && inputs.plan.under_way.is_empty { inputs.plan.from } }}
      to: ${{ inputs.version }}
      options: ${{ inputs.options }}
      migrations: ${{ inputs.migrations }}
      leaves_agents: ${{ !inputs.plan.left.is_empty }}
      repairs: ${{ !inputs.plan.under_way.is_empty }}

  known:
    uses: ../check-names.yaml

  verdict:
    uses: core/verdict
    with:
      findings: >-
        ${{ inputs.plan.findings + steps.hosts.outputs.findings + steps.control_plane.outputs.findings + steps.nodes.outputs.findings
          + steps.cluster.outputs.findings }}
      skip: ${{ inputs.skip_checks }}
      # These must not keep a half-upgraded node down. Each drain guards its own node's data.
      warn_only: ${{ if inputs.plan.under_way.is_empty { [] } else { ["budgets", "local_data", "lost_pods", "outages", "webhooks", "addon_migrations", "max_unavailable"] } }}
      checks: ${{ steps.known.outputs.names }}
      elsewhere: ${{ steps.known.outputs.of_outcome + steps.known.outputs.of_programs }}

outputs:
  findings: ${{ steps.verdict.outputs.findings }}
  hops: ${{ steps.cluster.outputs.hops }}
  waiting_hops: ${{ steps.cluster.outputs.waiting_hops }}
  hops_summary: ${{ steps.cluster.outputs.hops_summary }}
  workloads_summary: ${{ steps.cluster.outputs.workloads_summary }}
