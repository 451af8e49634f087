addon: kube-proxy
description: aks-engine changes kube-proxy's selector at 1.16, which the addon manager cannot apply.
script: kube-proxy.rhai
boot_files: [kube-proxy.yaml, kube-proxy-daemonset.yaml]
hops:
  - from: ">=1, <1.16"
    to: ">=1.16, <2"
    description: delete its DaemonSet, which the addon manager makes again; the nodes keep their rules meanwhile
    phase: after_control_plane
    apply: delete_old
    verify: is_made_again
