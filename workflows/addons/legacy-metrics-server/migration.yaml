addon: legacy-metrics-server
description: metrics-server 0.2, which aks-engine has up to 1.15, and which the addon manager only creates.
script: metrics-server.rhai
boot_files: [metrics-server.yaml, kube-metrics-server-deployment.yaml]
hops:
  - from: "<0.3"
    to: ">=0.3, <1"
    description: delete its Deployment and its ClusterRole, which the addon manager makes again
    phase: after_control_plane
    apply: delete_old
    verify: is_made_again
