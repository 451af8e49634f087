description: Check the hosts and the control plane, over SSH.

inputs:
  version: { type: version }
  plan: { type: outputs, of: kubeadm/plan }
  roles: { type: outputs, of: ./plan.yaml, at: roles }
  own: { group: ./inputs.yaml }
  policy: { group: ../inputs/policy.yaml }

steps:
  hosts:
    uses: ssh/inspect-hosts
    with:
      nodes: ${{ inputs.plan.hosts }}
  control_plane:
    uses: kubeadm/inspect-control-plane
    pass: [plan.under_way, etcd_snapshot]
    with:
      nodes: ${{ inputs.roles.control_plane }}
  nodes:
    uses: kubeadm/inspect-nodes
    pass: [version, roles, plan.under_way]
    with:
      # One that is a blocker already would only be named twice.
      nodes: >-
        ${{ inputs.plan.hosts.filter(|node| !steps.hosts.outputs.findings.some(|it| it.object == node
          && !(it.check in inputs.skip_checks) && !((it.check + ":" + node) in inputs.skip_checks))) }}

outputs:
  findings: ${{ steps.hosts.outputs.findings + steps.control_plane.outputs.findings + steps.nodes.outputs.findings }}
