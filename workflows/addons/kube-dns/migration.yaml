addon: kube-dns
description: kube-dns to CoreDNS, keeping the service's address, the stub domains and the upstream servers.
script: kube-dns.rhai
boot_files: [coredns.yaml]
# Two programs have no versions in common, so these count the stages: 1.0 is kube-dns, 1.1 is both
# with the same settings, and 2.0 is CoreDNS alone.
hops:
  - from: 1.0
    to: 1.1
    description: start CoreDNS beside kube-dns, with its stub domains and upstream servers
    # New control-plane nodes would start a CoreDNS that knows nothing of those.
    phase: before_control_plane
    check: can_carry_over
    apply: start_coredns
    verify: coredns_serves
  - from: 1.1
    to: 2.0
    description: remove kube-dns
    # Old control-plane nodes would make it again.
    phase: after_control_plane
    apply: remove_kube_dns
    verify: stays_away
