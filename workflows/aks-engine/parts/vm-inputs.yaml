inputs:
  max_surge: { type: amount, default: 33%, tunable: true, description: Extra VMs for each pool; 0 rebuilds workers in place. }
  side_by_side: { type: bool, default: true, tunable: true, description: Replace pools side by side where the quota of cores has room. }
  vm_timeout: { type: duration, default: 20m, tunable: true, description: How long a new VM may take to be healthy. }
  etcd_snapshot: { type: bool, default: true, tunable: true, description: Snapshot each control-plane node's etcd disk before it is rebuilt. }
  way_back: { type: bool, default: true, tunable: true, description: Refuse unless a machine whose rebuild fails could be built again at its old version. }
  silent_master_is_broken: { type: bool, default: false, tunable: true, description: Take it as ill health if the only control-plane node does not answer at all once rebuilt. }
