name: from-apt
description: Install Kubernetes' packages with apt, and keep them held.

inputs:
  node: { type: string }
  version: { type: version }
  part: { type: string, description: As for install.yaml. }

steps:
  repository:
    uses: ./repository.yaml
    if: &prepares ${{ inputs.part == "kubeadm" }}
    with:
      node: ${{ inputs.node }}
      version: ${{ inputs.version }}
      folder: /etc/apt/sources.list.d

  update:
    uses: ssh/run
    if: *prepares
    needs: [repository]
    retry: &retry { attempts: 3, delay: 10s }
    with:
      <<: &root
        node: ${{ inputs.node }}
        sudo: true
      command: [apt-get, update, --quiet]

  fetch:
    uses: ssh/run
    if: *prepares
    needs: [update]
    retry: *retry
    with:
      <<: *root
      command: [apt-get, install, --yes, --quiet, --download-only, --allow-change-held-packages,
        "kubelet=${{ inputs.version }}-*", "kubectl=${{ inputs.version }}-*"]

  install:                                   # detached, since dpkg must not be cut off
    uses: ssh/run
    needs: [fetch]
    retry: *retry
    with:
      <<: *root
      detach: true
      env: { DEBIAN_FRONTEND: noninteractive, NEEDRESTART_SUSPEND: "1" }
      command: >-
        ${{ ["apt-get", "install", "--yes", "--quiet", "--allow-change-held-packages",
             "--option=DPkg::Lock::Timeout=300", "--option=Dpkg::Options::=--force-confold"]
          + (if inputs.part == "kubeadm" { ["kubeadm"] } else { ["kubelet", "kubectl"] }).map(|name| `${name}=${inputs.version}-*`) }}

  hold:
    uses: ssh/run
    needs: [install]
    retry: *retry
    with:
      <<: *root
      command: [apt-mark, hold, kubeadm, kubelet, kubectl]
