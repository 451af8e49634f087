description: Find the machines, and decide which are replaced and in what order.

inputs:
  scope: { group: ../inputs/plan.yaml }
  own: { group: ./inputs.yaml }
  templates: { type: outputs, of: aks-engine/load-templates }
  back: { type: bool, default: false, description: Whether this is a rollback. }

steps:
  apimodel: { uses: aks-engine/read-apimodel }
  cluster:
    uses: aks-engine/discover
    pass: [version, templates.name_suffix]
    with: { direction: any }  # checks.yaml judges that
  # Under `force` or `refresh` the version does not tell old VMs from new, so backup.yaml lists the old ones in the cluster.
  forced:
    uses: kube/recall
    if: ${{ (inputs.force || inputs.refresh) && !inputs.back }}
    needs: [cluster]
    with:
      key: forced-${{ inputs.version }}
      per_operation: true
      adopt: ${{ steps.apimodel.outputs.version != inputs.version }}  # no refresh lists VMs under another version than the apimodel's
  plan:
    uses: aks-engine/plan
    pass: [inputs, steps.cluster]
    with:
      agents: ${{ !inputs.control_plane_only }}
      also_replace: &old_vms ${{ if steps.forced.status == "skipped" { [] } else { steps.forced.outputs?.value ?? steps.cluster.outputs.vm_ids } }}
      # An API server can go back within its minor version. Past that the control plane stays, and is reported.
      masters: ${{ !inputs.back || inputs.except.is_empty && (inputs.force || (steps.cluster.outputs.control_plane?.minor ?? -1) == inputs.version.minor) }}
      masters_last: ${{ inputs.back }}

outputs_from: [steps.plan.outputs]
outputs:
  workers: ${{ steps.plan.outputs.pools.values().reduce(|all, pool| all + pool.nodes, []) }}
  names: ${{ steps.plan.outputs.replaced }}
  left: &left ${{ steps.plan.outputs.left_outdated }}
  out_of_scope: *left
  migrate: ${{ !inputs.back && !inputs.refresh && !steps.plan.outputs.selects_nothing }}
  addons_from: ${{ inputs.templates.dir }}
  direction: ${{ if !inputs.back { if inputs.force { "any" } else { "up" } } else if inputs.force { "down" } else { "agents_down" } }}
  back: ${{ inputs.back }}
  old_vms: *old_vms
  sizes: ${{ steps.cluster.outputs.sizes }}
  cluster: ${{ steps.cluster.outputs }}
  templates: ${{ inputs.templates }}
  plan: ${{ steps.plan.outputs }}
