inputs:
  source: { group: ./parts/generator-inputs.yaml }
  upgrade_windows_vhd: { type: bool, default: true, tunable: true, description: Move Windows nodes to the generator's own image. }
  pools: { type: list, optional: true, description: "Only these pools, of which the control plane is `master`. With neither this nor `nodes`, all. An empty list is none." }
  nodes: { type: list, optional: true, description: "Only these machines, besides those of `pools`." }
  refresh: { type: bool, default: false, description: Replace machines at the version that they run already. }
  force: { type: bool, default: false, description: Allow any version and replace every VM. }
  vms: { group: ./parts/vm-inputs.yaml }
