name: from-folder
description: Upload Kubernetes' programs and images from a folder, for a site that can fetch nothing.

inputs:
  node: { type: string }
  version: { type: version }
  part: { type: string, description: As for install.yaml. }
  folder: { type: path }
  bin_dir: { type: string }

steps:
  prepare:
    if: ${{ inputs.part != "kubelet" }}
    steps:
      upload:
        uses: ssh/upload
        retry: &retry { attempts: 3, delay: 5s }
        with:
          <<: &root
            node: ${{ inputs.node }}
            sudo: true
          from: ${{ inputs.folder }}
          to: &staged /var/lib/replank/${{ inputs.version }}
          mode: "755"
      whole:
        uses: core/assert
        with:
          that: ${{ ["kubeadm", "kubelet", "kubectl"].all(|name| `/var/lib/replank/${inputs.version}/${name}` in steps.upload.outputs.files) }}
          message: ${{ inputs.folder }} has to hold kubeadm, kubelet and kubectl
      kubelet:
        uses: ssh/run
        needs: [whole]
        retry: *retry
        with:
          <<: *root
          command: ["/var/lib/replank/${{ inputs.version }}/kubelet", --version]
      right_version:
        uses: core/assert
        with:
          that: ${{ steps.kubelet.outputs.stdout.trim().ends_with(` v${inputs.version}`) }}
          message: the kubelet in ${{ inputs.folder }} is not ${{ inputs.version }}
      images:
        needs: [right_version]
        for_each:
          items: ${{ steps.upload.outputs.files.filter(|file| file.ends_with(".tar")) }}
        uses: ssh/run
        retry: *retry
        with:
          <<: *root
          command: [ctr, --namespace=k8s.io, images, import, "${{ item }}"]
          quiet: true

  install:
    if: ${{ inputs.part != "images" }}
    needs: [prepare]
    for_each:
      items: ${{ if inputs.part == "kubeadm" { ["kubeadm"] } else { ["kubelet", "kubectl"] } }}
    uses: ssh/run
    retry: *retry
    with:
      <<: *root
      command: [install, -m, "755", --, "/var/lib/replank/${{ inputs.version }}/${{ item }}", "${{ inputs.bin_dir }}/${{ item }}"]

  clear_away:
    uses: ssh/run
    if: ${{ inputs.part != "kubeadm" }}
    needs: [install]
    retry: *retry
    with:
      <<: *root
      command: [rm, -rf, --, *staged]
