description: Boot the new image on each control-plane node, one at a time.

inputs:
  version: { type: version }
  masters: { type: outputs, of: kube/plan-upgrade, at: masters }
  under_way: { type: list }
  settings: { group: replank:inputs/nodes.yaml }

steps:
  nodes:
    uses: replank:parts/each-node.yaml
    pass: [inputs]
    with:
      nodes: ${{ inputs.masters }}
      action: ./boot-image.yaml

outputs:
  masters: ${{ steps.nodes.outputs.done }}
