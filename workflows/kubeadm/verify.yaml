inputs:
  version: { type: version, optional: true }

steps:
  config:
    uses: kubeadm/read-config
    if: ${{ inputs.version == () }}

outputs:
  version: ${{ steps.config.outputs?.version ?? inputs.version }}
