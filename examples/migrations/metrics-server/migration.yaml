addon: metrics-server
script: metrics-server.rhai
boot_files: [metrics-server.yaml]
hops:
  - { from: ">=0.3, <1", to: ">=0.5, <1", phase: after_control_plane, apply: apply_all, verify: serves }
