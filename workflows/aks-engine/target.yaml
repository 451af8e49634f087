description: Get the target's templates, and see whether the API is up.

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
  lone_master: { uses: aks-engine/check-lone-master, pass: [steps.templates, silent_master_is_broken] }

outputs:
  templates: ${{ steps.templates.outputs }}
  api_is_down: ${{ steps.lone_master.outputs.down }}
  lone_master: ${{ steps.lone_master.outputs }}
  operation:
    name: ${{ if inputs.refresh { "node-refresh" } else { "upgrade" } }}
    pools: ${{ inputs.pools }}
    nodes: ${{ inputs.nodes }}
    digest: ${{ steps.templates.outputs.digest }}
