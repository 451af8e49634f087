name: take-hops
description: Take the hops of addon migrations, one after the other.

inputs:
  hops: { type: list, description: From addon/find-hops or addon/survey. }

steps:
  hops:
    for_each:
      items: ${{ inputs.hops }}
      as: hop
      key: ${{ hop.name }}
    steps:
      take:
        description: Apply the hop and verify it. If that fails, a reversible hop is undone.
        uses: addon/take-hop
        with:
          hop: ${{ hop }}
        undo:
          uses: addon/undo-hop
          with:
            hop: ${{ hop }}
    outputs:
      notes: ${{ steps.take.outputs.notes }}

outputs:
  hops: ${{ steps.hops.outputs.keys() }}
  notes: '${{ steps.hops.outputs.values().reduce(|all, hop| all + hop.notes, #{}) }}'
