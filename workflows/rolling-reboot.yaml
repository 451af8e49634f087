description: Drain and reboot every Linux node over SSH, the control plane one at a time and then the workers.

inputs:
  nodes: { type: list, optional: true, description: "Only these nodes. Without it, all. An empty list is none." }
  except: { type: list, default: [], tunable: true, description: Nodes to leave as they are. }
  settings: { group: ./inputs/nodes.yaml }
  node_timeout: { type: duration, default: 20m, tunable: true, description: How long a node may take to be back. }

steps:
  all:  # each-node with no action, and with only the hooks for a node
    uses: ./parts/all-nodes.yaml
    pass: [inputs]
    with: { reboot: always }

outputs:
  rebooted: ${{ steps.all.outputs.done }}
