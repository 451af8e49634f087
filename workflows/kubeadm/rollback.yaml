description: The inputs that a kubeadm cluster adds to a rollback.

inputs:
  workers_only: { type: bool, default: false, description: Leave the control plane as it is. }
  nodes: { type: list, optional: true, description: "Only these workers, and not the control plane. An empty list is none." }
  backup: { type: path, optional: true, tunable: true, description: "The file that takes the control plane back a minor version; by default the upgrade's own backup." }
  identity: { type: path, optional: true, tunable: true, description: The age identity file that opens it. }
  hosts: { type: list, default: [], tunable: true, description: "The control-plane hosts, as ssh takes them, for when the API does not answer." }
  install: { type: workflow, default: ./install.yaml, description: "How the older programs reach a node. It takes `node`, `version` and `part`." }
  node_timeout: { type: duration, default: 10m, tunable: true, description: How long a node may take to be healthy again. }
  backing_up: { group: ./parts/backup-inputs.yaml }
  kubeadm: { group: ./parts/kubeadm-inputs.yaml }

steps: {}

outputs:
  back: true
