description: Use a rhai file and a sub-workflow as steps.
inputs:
  pool: { type: string, default: web }
steps:
  nodes:
    uses: ./nodes-of-pool.rhai
    with:
      pool: ${{ inputs.pool }}
  rest:
    uses: ./rest-node.yaml
    for_each:
      items: ${{ steps.nodes.outputs.value }}
    with:
      node: ${{ item }}
outputs:
  rested: ${{ steps.rest.outputs.keys() }}
