# Under `force` or `refresh`, a run that goes on from another machine needs the list of the old VMs.
inputs:
  version: { type: version }
  old_vms: { type: list }
  selects_nothing: { type: bool }

steps:
  remember:
    uses: kube/remember
    if: ${{ !inputs.old_vms.is_empty && !inputs.selects_nothing }}
    with:
      key: forced-${{ inputs.version }}
      value: ${{ inputs.old_vms }}
      per_operation: true
