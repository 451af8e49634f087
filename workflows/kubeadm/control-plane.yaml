description: Run kubeadm on the control-plane nodes one at a time, then give them new kubelets.

inputs:
  common: { group: ./parts/inputs.yaml }

sequence:
  kubeadm:
    uses: ../parts/each-node.yaml
    pass: [inputs, plan.under_way]
    with:
      nodes: ${{ inputs.plan.control_plane }}
      drain: false
      action: ./parts/run-kubeadm.yaml
  kubelets:  # only now, since no kubelet may be newer than an API server
    uses: ../parts/each-node.yaml
    pass: [inputs, plan.under_way]
    with:
      nodes: ${{ inputs.plan.masters }}
      action: ./parts/new-kubelet.yaml

outputs:
  masters: ${{ steps.kubelets.outputs.done }}
