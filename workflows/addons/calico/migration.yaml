addon: calico
description: Calico 2.6 to 3.1. 3.x cannot migrate a datastore that is older than 2.6.5.
script: calico.rhai
boot_files: [calico-daemonset.yaml, calico.yaml]
hops:
  - from: ">=2.6.0, <2.6.5"
    to: 2.6.10
    description: raise only the images of calico-node, and roll it
    phase: before_control_plane
    check: can_raise_images
    apply: raise_images
    verify: runs_2_6_10
  - from: ">=2.6.5, <3"
    to: ">=3.1.1, <=3.1.3"
    description: apply the whole 3.x manifest, and migrate the datastore
    phase: after_nodes
    reversible: false
    check: can_migrate
    apply: apply_v3
    verify: migrated
    undo: abort_in_etcd
