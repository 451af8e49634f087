description: Replace nodes at the version that they run, for a new image or new settings.
kind: aks-engine

inputs:
  pools: { type: list, optional: true, description: "Only these pools, of which the control plane is `master`. With neither this nor `nodes`, every worker pool. An empty list is none." }
  nodes: { type: list, optional: true, description: "Only these machines, besides those of `pools`." }
  except: { type: list, default: [], tunable: true, description: Machines to leave as they are. }
  template_dir: { type: path, optional: true, tunable: true, description: The generator's output for the apimodel's version; by default the cluster's own. }
  generator: { type: path, optional: true, tunable: true, description: "A generator to run instead, as for its newer image." }
  vms: { group: ./aks-engine/parts/vm-inputs.yaml }
  settings: { group: ./inputs/nodes.yaml }

sequence:
  apimodel: { uses: aks-engine/read-apimodel }
  refresh:
    uses: ./upgrade.yaml
    pass: [inputs, steps.apimodel.outputs.version]
    with:
      refresh: true
      pools: ${{ if inputs.pools == () && inputs.nodes == () { steps.apimodel.outputs.pools } else { inputs.pools } }}

outputs_from: [steps.refresh.outputs]
