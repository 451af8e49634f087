inputs:
  version: { type: version }
  plan: { type: outputs, of: kubeadm/plan }
  own: { group: ../inputs.yaml }
  settings: { group: ../../inputs/nodes.yaml }
