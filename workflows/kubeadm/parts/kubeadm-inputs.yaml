inputs:
  ignore_preflight_errors: { type: list, default: [], tunable: true, description: Checks of kubeadm's own to waive. }
  kubeadm_arguments: { type: list, default: [], tunable: true, description: "Further arguments for `kubeadm upgrade` on every node." }
  apply_arguments: { type: list, default: [], tunable: true, description: "Those for `kubeadm upgrade apply` alone, such as --force." }
  control_plane_arguments: { type: list, default: [], tunable: true, description: "Those for the control-plane nodes, such as --patches=DIR." }
  worker_arguments: { type: list, default: [], tunable: true, description: Those for the workers. }
  kubeadm_timeout: { type: duration, default: 30m, tunable: true, description: How long kubeadm may take on one node. }
