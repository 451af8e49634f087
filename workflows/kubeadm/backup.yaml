description: Take a snapshot of etcd.

inputs:
  common: { group: ./parts/inputs.yaml }

steps:
  snapshot:
    uses: kubeadm/snapshot-etcd
    if: ${{ inputs.etcd_snapshot && !inputs.plan.control_plane.is_empty }}
    retry: { attempts: 4, delay: 30s }

outputs:
  etcd_snapshot: ${{ steps.snapshot?.outputs }}
