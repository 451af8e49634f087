# Forgets the list that backup.yaml keeps.
inputs:
  version: { type: version }

steps:
  forget:
    uses: kube/forget
    with:
      key: forced-${{ inputs.version }}
