inputs:
  templates: { type: outputs, of: aks-engine/load-templates }
  under_way: { type: list, description: The machines that an earlier run left half rebuilt. }
  vms: { group: ./vm-inputs.yaml }
  settings: { group: ../../inputs/nodes.yaml }
