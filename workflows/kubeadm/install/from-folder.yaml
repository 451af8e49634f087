description: Upload Kubernetes' programs and images from a folder, for a site that can fetch nothing.

inputs:
  common: { group: ./inputs.yaml }
  folder: { type: path }
  bin_dir: { type: string }
  host: { type: outputs, of: kubeadm/read-host }

sequence:
  prepare:
    if: ${{ inputs.part != "kubelet" }}
    sequence:
      upload:
        uses: ssh/upload
        <<: &on_node
          retry: { attempts: 3, delay: 5s }
          pass: [node]
        with:
          sudo: true
          from: ${{ inputs.folder }}
          to: /var/lib/replank/${{ inputs.version }}
          mode: "755"
      whole:
        uses: core/assert
        with:
          that: ${{ ["kubeadm", "kubelet", "kubectl"].all(|name| `/var/lib/replank/${inputs.version}/${name}` in steps.upload.outputs.files) }}
          message: ${{ inputs.folder }} has to hold kubeadm, kubelet and kubectl
      kubelet:
        uses: ssh/run
        <<: *on_node
        with:
          sudo: true
          command: ["/var/lib/replank/${{ inputs.version }}/kubelet", --version]
      right_version:
        uses: core/assert
        with:
          that: ${{ steps.kubelet.outputs.stdout.trim().ends_with(` v${inputs.version}`) }}
          message: the kubelet in ${{ inputs.folder }} is not ${{ inputs.version }}
      can_import:
        uses: core/assert
        with:
          that: ${{ !inputs.host.import_command.is_empty || !steps.upload.outputs.files.some(|file| file.ends_with(".tar")) }}
          message: >-
            ${{ inputs.node }} runs ${{ inputs.host.runtime }}, and lacks `${{ inputs.host.importer }}` to load images with;
            install that there, or take the images out of ${{ inputs.folder }} and bring them yourself
      images:
        for_each:
          items: ${{ steps.upload.outputs.files.filter(|file| file.ends_with(".tar")) }}
        uses: ssh/run
        <<: *on_node
        with:
          sudo: true
          command: ${{ inputs.host.import_command + [item] }}
          quiet: true
  install:
    if: ${{ inputs.part != "images" }}
    for_each:
      items: ${{ if inputs.part == "kubeadm" { ["kubeadm"] } else { ["kubelet", "kubectl"] } }}
    uses: ssh/run
    <<: *on_node
    with:
      sudo: true
      command: [install, -m, "755", --, "/var/lib/replank/${{ inputs.version }}/${{ item }}", "${{ inputs.bin_dir }}/${{ item }}"]
