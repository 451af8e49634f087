inputs:
  install: { type: workflow, default: ./install.yaml, description: "How the programs reach a node. It takes `node`, `version` and `part`." }
  nodes: { type: list, optional: true, description: "Only these workers. Without it, all. An empty list is none." }
  except: { type: list, default: [], description: Workers to leave as they are. }
  node_timeout: { type: duration, default: 10m, tunable: true, description: How long a node may take to be healthy again. }
  etcd_snapshot: { type: bool, default: true, tunable: true, description: Snapshot etcd before the control plane is touched. }
  kubeadm: { group: ./parts/kubeadm-inputs.yaml }
