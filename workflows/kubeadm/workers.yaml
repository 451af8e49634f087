description: Run kubeadm on each worker, and give it its new kubelet.

inputs:
  common: { group: ./parts/inputs.yaml }

sequence:
  kubelets:
    uses: ../parts/each-node.yaml
    pass: [inputs, plan.under_way, plan.window]
    with:
      nodes: ${{ inputs.plan.workers }}
      before_drain: ./parts/run-kubeadm.yaml
      action: ./parts/new-kubelet.yaml
  after_pool:
    uses: core/hook
    if: ${{ !steps.kubelets.outputs.done.is_empty }}
    with:
      name: after_pool
      context:
        pool: workers
        agents: ${{ steps.kubelets.outputs.done }}

outputs:
  workers: ${{ steps.kubelets.outputs.done }}
