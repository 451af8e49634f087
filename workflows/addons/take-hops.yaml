description: Take the hops of addon migrations, one after the other.

inputs:
  hops: { type: outputs, of: addon/find-hops, at: hops }

steps:
  hops:
    for_each:
      items: ${{ inputs.hops }}
      as: hop
      key: ${{ hop.name }}
    turn: 10m
    steps:
      take:
        description: Apply the hop and verify it. If that fails, a reversible hop is undone.
        uses: addon/take-hop
        pass: [hop]
        undo: { uses: addon/undo-hop, pass: [hop] }
    outputs_from: [steps.take.outputs]

outputs:
  hops: ${{ steps.hops.outputs.keys() }}
  notes: '${{ steps.hops.outputs.values().reduce(|all, hop| all + hop.notes, #{}) }}'
