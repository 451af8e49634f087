description: Empty a node for a while, and let it back in.
inputs:
  node: { type: string, description: The Node's name. }
  duration: { type: duration, default: 1m }
steps:
  drain:
    uses: kube/drain
    with:
      node: ${{ inputs.node }}
    defer:
      uses: kube/uncordon
      with:
        node: ${{ inputs.node }}
  rest:
    uses: core/sleep
    needs: [drain]
    with:
      duration: ${{ inputs.duration }}
