# Try it with `replank fleet rehearse examples/fleet/fleet.yaml --stubs examples/fleet/stubs.yaml`.
# Each `snapshot` here names one of the samples. Without one, a rehearsal takes a snapshot of the real cluster.
pipeline: upgrade
inputs: { version: 1.34.3 }
clusters:
  dev: { profile: dev.yaml, snapshot: kubeadm }
  prod-berlin: { profile: prod-berlin.yaml, snapshot: kubeadm }
  prod-oslo: { profile: prod-oslo.yaml, snapshot: minimal }
stages:
  - { name: dev, clusters: [dev], soak: 4h, gate: error-rate.rhai }
  - { name: prod, clusters: ["prod-*"], at_once: 2, tolerate: 0, approve: true }
