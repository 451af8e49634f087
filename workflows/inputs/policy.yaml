description: How fast nodes go down, and what may be evicted or waived.

inputs:
  max_unavailable: { type: amount, default: 1, tunable: true, description: Workers of a pool that may be down at once without surge. }
  canary: { type: bool, default: true, tunable: true, description: Lead each pool with one node alone. }
  settle: { type: duration, default: 30s, tunable: true, description: Every fixed pause. }
  skip_checks: { type: list, default: [], tunable: true, description: "What to waive, each as `CHECK` or `CHECK:OBJECT`." }
  delete_emptydir_data: { type: bool, optional: true, tunable: true, description: "Whether pods with an emptyDir may be evicted. Without it, those whose emptyDir is scratch space may." }
  evict_unmanaged_pods: { type: bool, default: false, tunable: true, description: Evict pods that no controller would make again. }
