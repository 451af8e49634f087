inputs:
  node: { type: string }
  version: { type: version }
  part:
    type: string
    description: >-
      `images` brings any that the node could not pull. `kubeadm` also installs that, and fetches the rest.
      `kubelet` installs the kubelet and kubectl, and restarts nothing.
