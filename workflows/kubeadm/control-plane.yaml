description: Run kubeadm on the control-plane nodes one at a time, and give them new kubelets.

inputs:
  common: { group: ./parts/inputs.yaml }

sequence:
  back:
    description: Take the kubelets back first, since none may be newer than an API server.
    if: ${{ inputs.back }}
    sequence:
      kubelets:
        uses: ../parts/each-node.yaml
        pass: [inputs, plan.under_way]
        with:
          nodes: ${{ inputs.plan.masters }}
          version: ${{ () }}  # the API servers are still the newer ones
          action: ./parts/new-kubelet.yaml
      undrained:  # or their next restart would start what an unfinished upgrade has installed
        for_each:
          items: ${{ inputs.plan.undrained }}
          as: node
          concurrency: 8
        uses: ./parts/new-kubelet.yaml
        pass: [inputs, node]
      backup: { uses: ./backup.yaml, pass: [inputs] }
    outputs_from: [steps.kubelets.outputs]
  etcd:
    description: Raise etcd's members one at a time, if kubeadm is going to move them to a new minor version.
    if: ${{ inputs.raise_etcd && !inputs.plan.control_plane.is_empty }}
    for_each:
      items: ${{ inputs.plan.control_plane.map(|node| node.name) }}
      as: node
    turn: 10m
    uninterruptible: true
    sequence:
      raise:
        uses: kubeadm/raise-etcd
        pass: [node, version, etcd_image]
        with:
          arguments: ${{ inputs.kubeadm_arguments + inputs.control_plane_arguments }}
          timeout: ${{ inputs.node_timeout }}
      healthy:
        uses: kube/check-control-plane
        if: ${{ steps.raise.outputs.restarted }}
        with:
          master: ${{ node }}
          hold: ${{ inputs.settle }}
          timeout: ${{ inputs.node_timeout }}
  kubeadm:
    uses: ../parts/each-node.yaml
    pass: [inputs, plan.under_way]
    with:
      nodes: ${{ inputs.plan.control_plane }}
      drain: false
      action: ./parts/run-kubeadm.yaml
  kubelets:  # only now, since no kubelet may be newer than an API server
    uses: ../parts/each-node.yaml
    if: ${{ !inputs.back }}
    pass: [inputs, plan.under_way]
    with:
      nodes: ${{ inputs.plan.masters }}
      action: ./parts/new-kubelet.yaml

outputs:
  masters: ${{ steps.back.outputs?.done ?? steps.kubelets.outputs?.done }}
