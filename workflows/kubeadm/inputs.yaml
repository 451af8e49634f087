inputs:
  install: { type: workflow, default: ./install.yaml, description: "How the programs reach a node. It takes `node`, `version` and `part`." }
  nodes: { type: list, optional: true, description: "Only these workers. Without it, all. An empty list is none." }
  node_timeout: { type: duration, default: 10m, tunable: true, description: How long a node may take to be healthy again. }
  backing_up: { group: ./parts/backup-inputs.yaml }
  raise_etcd: { type: bool, default: false, tunable: true, description: Raise etcd first to the patch release that its next minor version needs. }
  etcd_image: { type: string, optional: true, tunable: true, description: "The image to raise it to; by default the advised release, from where its image came." }
  kubeadm: { group: ./parts/kubeadm-inputs.yaml }
