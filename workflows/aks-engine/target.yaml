description: Get the target's templates.

inputs:
  version: { type: version }
  own: { group: ./inputs.yaml }
  back: { type: bool, default: false }

sequence:
  generate:
    uses: aks-engine/generate-templates
    if: ${{ inputs.template_dir == () }}
    pass: [version, generator, upgrade_windows_vhd]
    with:  # these keep the cluster's own templates, unless the apimodel has been edited
      only_if_edited: ${{ inputs.back || inputs.refresh && inputs.generator == () }}
  templates:
    uses: aks-engine/load-templates
    pass: [version]
    with:
      dir: ${{ steps.generate.outputs?.dir ?? inputs.template_dir }}

outputs:
  templates: ${{ steps.templates.outputs }}
  operation:
    name: ${{ if inputs.refresh { "node-refresh" } else { "upgrade" } }}
    pools: ${{ inputs.pools }}
    nodes: ${{ inputs.nodes }}
    digest: ${{ steps.templates.outputs.digest }}
