description: Install Kubernetes' packages with dnf, past the excludes that keep them as they are.

inputs:
  common: { group: ./inputs.yaml }
  dnf_excludes: { type: string }

sequence:
  prepare:
    if: ${{ inputs.part == "kubeadm" }}
    sequence:
      repository: { uses: ./repository.yaml, pass: [common], with: { folder: /etc/yum.repos.d } }
      fetch:
        <<: &dnf
          uses: kubeadm/run-package-manager
          retry: { attempts: 3, delay: 10s }
          pass: [node]
        with:
          command: [dnf, install, --assumeyes, --refresh, --downloadonly,
            "--setopt=disable_excludes=${{ inputs.dnf_excludes }}",
            "kubelet-${{ inputs.version }}-*", "kubectl-${{ inputs.version }}-*"]
      unpack:  # a copy of the new kubelet, for kubeadm/inspect-programs to try
        <<: *dnf
        uses: ssh/run
        with:
          sudo: true
          command: [find, /var/cache, -name, "kubelet-${{ inputs.version }}-*.rpm", -exec,
            rpm, --install, "--root=/var/lib/replank/${{ inputs.version }}", --force, --nodeps, --noscripts, --notriggers, --noplugins, --nosignature, "{}", ;]
  install:
    <<: *dnf
    with:
      detach: true
      command: >-
        ${{ ["dnf", "install", "--assumeyes", "--setopt=keepcache=1", `--setopt=disable_excludes=${inputs.dnf_excludes}`]
          + (if inputs.part == "kubeadm" { ["kubeadm"] } else { ["kubelet", "kubectl"] }).map(|name| `${name}-${inputs.version}-*`) }}
