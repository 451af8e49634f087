description: Boot the new image on each worker.

inputs:
  version: { type: version }
  workers: { type: outputs, of: kube/plan-upgrade, at: workers }
  under_way: { type: list }
  window: { type: int }
  settings: { group: replank:inputs/nodes.yaml }

steps:
  nodes:
    uses: replank:parts/each-node.yaml
    pass: [inputs]
    with:
      nodes: ${{ inputs.workers }}
      action: ./boot-image.yaml

outputs:
  workers: ${{ steps.nodes.outputs.done }}
