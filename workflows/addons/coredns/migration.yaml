addon: coredns
description: CoreDNS's image, where the addon manager only creates the Deployment. The Corefile stays.
script: coredns.rhai
boot_files: [coredns.yaml]
hops:
  - from: ">=1, <2"
    to: ">=1, <2"
    description: set the image of CoreDNS, and keep its Corefile
    phase: after_control_plane
    check: knows_the_corefile
    apply: set_image
    verify: serves
