description: Remove the new VM of a worker that is skipped, so that its pool has its old size.

inputs:
  machine: { type: outputs, of: aks-engine/plan, at: "pools[].nodes[]" }

steps:
  discard:
    uses: aks-engine/discard-successor
    if: ${{ !inputs.machine.in_place }}
    with:
      name: ${{ inputs.machine.successor }}
      replaces:
        name: ${{ inputs.machine.name }}
        vm_id: ${{ inputs.machine.vm_id }}
      or_keep: true
