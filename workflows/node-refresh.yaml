name: node-refresh
description: Replace nodes at the version that they run, for a new image or new settings.

inputs:
  pools: { type: list, optional: true, description: "Only these pools, of which the masters are `master`. With neither this nor `nodes`, every agent pool. An empty list is none." }
  nodes: { type: list, optional: true, description: "Only these machines, besides those of `pools`." }
  template_dir: { type: path, optional: true, tunable: true, description: The generator's output for the apimodel's version; by default the cluster's own. }
  generator: { type: path, optional: true, tunable: true, description: "A generator to run instead, as for its newer image." }
  max_surge: { type: amount, default: 33%, tunable: true, description: Extra VMs for each pool; 0 rebuilds agents in place. }
  max_unavailable: { type: amount, default: 1, tunable: true, description: Agents of a pool that may be down at once without surge. }
  canary: { type: bool, default: true, tunable: true, description: Lead each pool with one node alone. }
  side_by_side: { type: bool, default: true, tunable: true, description: Replace pools side by side where the quota of cores has room. }
  skip_checks: { type: list, default: [], tunable: true, description: "What to waive, each as `CHECK` or `CHECK:OBJECT`." }
  settle: { type: duration, default: 30s, tunable: true, description: Every fixed pause. }
  vm_timeout: { type: duration, default: 20m, tunable: true, description: How long a new VM may take to be healthy. }
  drain_timeout: { type: duration, optional: true, tunable: true, description: "How long each drain may take; by default 20m, or 60m on Azure Stack Hub." }
  volume_timeout: { type: duration, default: 10m, tunable: true, description: How long its volumes may then take to detach. }
  workload_timeout: { type: duration, default: 10m, tunable: true, description: How long evicted pods may take to be ready elsewhere; 0s does not wait. }
  delete_emptydir_data: { type: bool, optional: true, tunable: true, description: "Whether pods with an emptyDir may be evicted. Without it, those whose emptyDir is scratch space may." }
  evict_unmanaged_pods: { type: bool, default: false, tunable: true, description: Evict pods that no controller would make again. }
  etcd_snapshot: { type: bool, default: true, tunable: true, description: Snapshot each master's etcd disk before it is rebuilt. }
  way_back: { type: bool, default: true, tunable: true, description: Refuse unless a machine whose rebuild fails could be built again at its old version. }

steps:
  apimodel:
    uses: aks-engine/read-apimodel

  refresh:
    uses: ./upgrade.yaml
    with:
      refresh: true
      version: ${{ steps.apimodel.outputs.version }}
      pools: ${{ if inputs.pools == () && inputs.nodes == () { steps.apimodel.outputs.pools } else { inputs.pools } }}
      nodes: ${{ inputs.nodes }}
      template_dir: ${{ inputs.template_dir }}
      generator: ${{ inputs.generator }}
      max_surge: ${{ inputs.max_surge }}
      max_unavailable: ${{ inputs.max_unavailable }}
      canary: ${{ inputs.canary }}
      side_by_side: ${{ inputs.side_by_side }}
      skip_checks: ${{ inputs.skip_checks }}
      settle: ${{ inputs.settle }}
      vm_timeout: ${{ inputs.vm_timeout }}
      drain_timeout: ${{ inputs.drain_timeout }}
      volume_timeout: ${{ inputs.volume_timeout }}
      workload_timeout: ${{ inputs.workload_timeout }}
      delete_emptydir_data: ${{ inputs.delete_emptydir_data }}
      evict_unmanaged_pods: ${{ inputs.evict_unmanaged_pods }}
      etcd_snapshot: ${{ inputs.etcd_snapshot }}
      way_back: ${{ inputs.way_back }}

outputs:
  version: ${{ steps.refresh.outputs.version }}
  masters: ${{ steps.refresh.outputs.masters }}
  pools: ${{ steps.refresh.outputs.pools }}
  etcd_snapshots: ${{ steps.refresh.outputs.etcd_snapshots }}
