name: install
description: Bring Kubernetes' programs to a node, from a folder or else by its package manager.

inputs:
  node: { type: string }
  version: { type: version }
  part:
    type: string
    description: >-
      `images` brings any that the node could not pull. `kubeadm` also installs that, and fetches the rest.
      `kubelet` installs the kubelet and kubectl, and restarts nothing.
  folder: { type: path, optional: true, tunable: true, description: "For an air-gapped site: a folder with kubeadm, kubelet, kubectl and any images/*.tar. Without it, apt or dnf." }
  bin_dir: { type: string, default: /usr/bin, tunable: true, description: Where that folder's programs go on a node. }

steps:
  folder:
    uses: ./from-folder.yaml
    if: ${{ inputs.folder != () }}
    with:
      <<: &wanted
        node: ${{ inputs.node }}
        version: ${{ inputs.version }}
        part: ${{ inputs.part }}
      folder: ${{ inputs.folder ?? "" }}
      bin_dir: ${{ inputs.bin_dir }}

  has_apt:
    uses: ssh/run
    if: ${{ inputs.folder == () && inputs.part != "images" }}
    retry: { attempts: 3, delay: 5s }
    with:
      node: ${{ inputs.node }}
      command: [test, -x, /usr/bin/apt-get]
      ok_codes: [0, 1]

  apt:
    uses: ./from-apt.yaml
    if: ${{ (steps.has_apt.outputs?.code ?? -1) == 0 }}
    with: *wanted

  dnf:
    uses: ./from-dnf.yaml
    if: ${{ (steps.has_apt.outputs?.code ?? -1) == 1 }}
    with: *wanted
