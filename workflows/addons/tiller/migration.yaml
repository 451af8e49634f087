addon: tiller
description: Tiller's image, which the addon manager never updates under EnsureExists.
script: tiller.rhai
boot_files: [tiller.yaml, kube-tiller-deployment.yaml]
hops:
  - from: ">=2, <3"
    to: ">=2, <3"
    description: set the image of tiller-deploy; Helm clients should have the same minor version
    phase: after_control_plane
    check: can_be_set
    apply: set_image
    verify: runs_it
