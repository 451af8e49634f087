description: What is done to each node, and to which.

inputs:
  action: { type: workflow, optional: true, description: "Your own workflow to run on each node. It may take `node` and `pool`, and must be safe to repeat." }
  when: { type: workflow, optional: true, description: "Your own workflow that takes `node`, and whose output `needed` says whether that node needs its turn." }
  when_command: { type: string, optional: true, description: "The same as a shell command, which runs as root on the node: exit code 0 is yes, and 1 is no." }
  reboot: { type: string, one_of: [never, always, if-required], default: never, description: "Whether a node is rebooted after the action: never, always or if-required." }
  drain: { type: bool, default: true, description: Drain each node first. }
  nodes: { type: list, optional: true, description: "Only these nodes. Without it, all. An empty list is none." }
  except: { type: list, default: [], tunable: true, description: Nodes to leave as they are. }
  only: { type: string, one_of: [control-plane, workers], optional: true, description: "Only the nodes of one role: control-plane or workers." }
  selector: { type: string, optional: true, description: "Only the nodes with these labels, as in `pool=web`." }
  order: { type: string, one_of: [by-name, as-listed, etcd-leader-last], default: by-name, description: "The order of the nodes: by-name, as-listed or etcd-leader-last." }
  settings: { group: ./nodes.yaml }
  node_timeout: { type: duration, default: 10m, tunable: true, description: How long a node may take to be back. }
