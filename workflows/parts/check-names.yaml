name: check-names
description: The name of every check, so that a misspelt waiver is refused.

# One list serves every pipeline, as one profile does.
steps: {}

outputs:
  names: [
    addon_migrations, addresses, availability_sets, boot_scripts, boot_versions, budgets, certificates, cgroups, cluster_identity, cores,
    deployment_history, disk_quota, disk_space, do_not_evict,
    earlier_run, etcd_health, etcd_version, extensions, external_etcd,
    hand_edits, host_identity, host_layout, images, in_tree_volumes,
    key_vaults, keys, kubeadm_arguments, kubeadm_preflight, kubelet_flags, leaks, local_data, locks, lost_pods,
    marks, max_unavailable, new_boots, nic_quota, nodes_ready, orphans, outages,
    parameters, permissions, pool_sizes, quorum,
    removed_apis, removed_flags,
    same_cluster, service_principal, shape, ssh, stray_manifests, tags,
    unconfigured_flags, validation, version_skew, vm_quota, vm_sizes,
    way_back, webhooks, windows, workloads,
  ]
  # Those that are judged only once the work is done.
  of_outcome: [leaks, marks, new_boots, pool_sizes, same_cluster, workloads]
  # Those that are judged only once kubeadm's programs are on the nodes.
  of_programs: [kubeadm_preflight, kubelet_flags]
