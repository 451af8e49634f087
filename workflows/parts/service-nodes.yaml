name: service-nodes
description: Take nodes down in place and back, each between its hooks, for a new kubelet or else for a reboot.

inputs:
  nodes: { type: list, description: The `masters` or the `workers` of a plan. }
  under_way: { type: list, description: The `under_way` of that plan. }
  window: { type: int, default: 1, description: How many go at once. }
  canary: { type: bool, default: false, description: Lead them with one alone. }
  options: { type: map, description: The timeouts and drain settings of kubeadm-upgrade.yaml. }
  kubeadm: { type: map, optional: true, description: "The `version`, `ignore_preflight_errors`, `arguments` and `timeout` for kubeadm/upgrade. Without them, each node is rebooted." }
  install: { type: workflow, default: ./kubeadm/install.yaml, description: How the kubelet reaches a node. }

steps:
  nodes:
    for_each:
      items: ${{ inputs.nodes }}
      as: node
      key: ${{ node.name }}
      concurrency: ${{ inputs.window }}
      canary: ${{ if inputs.canary { 1 } else { 0 } }}
    steps:
      before_node:                           # no gate may keep a half-done node down
        uses: core/hook
        if: ${{ !(node.name in inputs.under_way) }}
        with:
          name: before_node
          context: &context
            node:
              name: ${{ node.name }}
              pool: ${{ node.pool }}
              version: ${{ node.version }}
              successor: ${{ node.name }}
      service:
        uses: ./service-node.yaml
        needs: [before_node]
        with:
          node: ${{ node }}
          options: ${{ inputs.options }}
          kubeadm: ${{ inputs.kubeadm }}
          install: ${{ inputs.install }}
      after_node:
        uses: core/hook
        needs: [service]
        with: { name: after_node, context: *context }

outputs:
  done: ${{ steps.nodes.outputs.keys() }}
