description: Use a step that is written in Rust. Only the binary of own-step.rs knows it.
inputs:
  at_least: { type: int, default: 3 }
steps:
  nodes:
    uses: acme/count-nodes
    with:
      at_least: ${{ inputs.at_least }}
outputs:
  nodes: ${{ steps.nodes.outputs.count }}
