inputs:
  templates: { type: outputs, of: aks-engine/load-templates }
  under_way: { type: list }
  vms: { group: ./vm-inputs.yaml }
  settings: { group: ../../inputs/nodes.yaml }
