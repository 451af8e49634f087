name: service-node
description: Drain one node, give it a new kubelet or reboot it, and see it serve again.

inputs:
  node: { type: map, description: One of the `masters` or `workers` of a plan. }
  options: { type: map, description: The timeouts and drain settings of kubeadm-upgrade.yaml. }
  kubeadm: { type: map, optional: true, description: As for service-nodes.yaml. }
  install: { type: workflow, default: ./kubeadm/install.yaml, description: How the kubelet reaches a node. }

steps:
  # The step that takes a master down checks again. It comes first too, so that none is drained in vain.
  spare:
    uses: kube/check-control-plane
    if: &is_master ${{ inputs.node.pool == "master" }}
    with:
      spare: ${{ inputs.node.name }}

  reserve:                                   # a worker may have gone down since the plan
    uses: kube/reserve-node
    if: ${{ inputs.node.pool != "master" }}
    with:
      node: ${{ inputs.node.name }}
      max_unavailable: ${{ inputs.options.max_unavailable }}

  kubeadm:
    uses: kubeadm/upgrade
    needs: [reserve]
    if: ${{ inputs.kubeadm != () && inputs.node.pool != "master" }}
    with:
      node: ${{ inputs.node.name }}
      version: ${{ inputs.kubeadm.version }}
      ignore_preflight_errors: ${{ inputs.kubeadm.ignore_preflight_errors }}
      arguments: ${{ inputs.kubeadm.arguments }}
      timeout: ${{ inputs.kubeadm.timeout }}

  exclude:
    uses: kube/exclude-from-load-balancers
    if: ${{ inputs.node.pool != "master" }}
    needs: [kubeadm]
    with:
      node: ${{ inputs.node.name }}
      pause: ${{ inputs.options.settle }}

  # It does not wait for the evicted pods, since some may fit nowhere until this node is back.
  drain:
    uses: kube/drain
    needs: [spare, exclude]
    with:
      node: ${{ inputs.node.name }}
      note_displaced: true
      timeout: ${{ inputs.options.drain_timeout }}
      volume_timeout: ${{ inputs.options.get("volume_timeout") }}
      delete_emptydir_data: ${{ inputs.options.delete_emptydir_data }}
      evict_unmanaged_pods: ${{ inputs.options.evict_unmanaged_pods }}
      skip_checks: ${{ inputs.options.get("skip_checks") }}
    defer: &uncordon
      uses: kube/unmark
      with:
        node: ${{ inputs.node.name }}
        marks: [cordoned, out_of_load_balancers]

  restart:
    needs: [drain]
    uninterruptible: true
    steps:
      install:
        uses: ${{ inputs.install }}
        if: ${{ inputs.kubeadm != () }}
        with:
          node: ${{ inputs.node.name }}
          version: ${{ inputs.kubeadm.version }}
          part: kubelet
      kubelet:
        uses: kubeadm/restart-kubelet
        if: ${{ inputs.kubeadm != () }}
        needs: [install]
        with:
          node: ${{ inputs.node.name }}
          version: ${{ inputs.kubeadm.version }}
          timeout: ${{ inputs.options.node_timeout }}

      reboot:
        uses: ssh/reboot
        if: ${{ inputs.kubeadm == () }}
        with:
          node: ${{ inputs.node.name }}
          boot_id: ${{ inputs.node.boot_id }}
          timeout: ${{ inputs.options.node_timeout }}
      ready:
        uses: kube/wait-node
        if: ${{ inputs.kubeadm == () }}
        with:
          node: ${{ inputs.node.name }}
          previous_boot: ${{ steps.reboot.outputs?.previous_boot }}
          timeout: ${{ inputs.options.node_timeout }}

      healthy:                               # its etcd member and its API server, for `settle` on end
        uses: kube/check-control-plane
        if: *is_master
        needs: [kubelet, ready]
        with:
          master: ${{ inputs.node.name }}
          hold: ${{ inputs.options.settle }}
          timeout: ${{ inputs.options.node_timeout }}

      uncordon:
        <<: *uncordon
        needs: [healthy]

  workloads:
    uses: kube/wait-displaced
    needs: [restart]
    with:
      node: ${{ inputs.node.name }}
      timeout: ${{ inputs.options.workload_timeout }}
