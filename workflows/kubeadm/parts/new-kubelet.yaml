inputs:
  node: { type: string }
  version: { type: version }
  install: { type: workflow, default: ../install.yaml }
  node_timeout: { type: duration }

sequence:
  install:
    uses: ${{ inputs.install }}
    pass: [node, version]
    with: { part: kubelet }
  kubelet:
    uses: kubeadm/restart-kubelet
    pass: [node, version]
    with:
      timeout: ${{ inputs.node_timeout }}
