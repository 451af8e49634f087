description: Forget any list of the old VMs.

inputs:
  version: { type: version }

steps:
  forget:
    uses: kube/forget
    with:
      key: forced-${{ inputs.version }}
