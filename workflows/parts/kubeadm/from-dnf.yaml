name: from-dnf
description: Install Kubernetes' packages with dnf, past the repository's own excludes.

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
      folder: /etc/yum.repos.d

  fetch:
    uses: ssh/run
    if: *prepares
    needs: [repository]
    retry: &retry { attempts: 3, delay: 10s }
    with:
      <<: &root
        node: ${{ inputs.node }}
        sudo: true
      command: [dnf, install, --assumeyes, --refresh, --downloadonly, --setopt=disable_excludes=kubernetes,
        "kubelet-${{ inputs.version }}-*", "kubectl-${{ inputs.version }}-*"]

  install:                                   # detached, since rpm must not be cut off
    uses: ssh/run
    needs: [fetch]
    retry: *retry
    with:
      <<: *root
      detach: true
      command: >-
        ${{ ["dnf", "install", "--assumeyes", "--setopt=disable_excludes=kubernetes", "--setopt=keepcache=1"]
          + (if inputs.part == "kubeadm" { ["kubeadm"] } else { ["kubelet", "kubectl"] }).map(|name| `${name}-${inputs.version}-*`) }}
