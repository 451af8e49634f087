inputs:
  namespace: { type: string, default: replank-upgrade-test, description: "Made for the test, and deleted afterwards." }
  image: { type: string, default: "busybox:1.37", tunable: true, description: Any image with busybox's httpd and cp. }
  load_balancer: { type: bool, default: true, description: "Test a load balancer, which this machine must be able to reach." }
  volume: { type: bool, default: true, description: Test a persistent volume. }
  storage_class: { type: string, optional: true, tunable: true, description: The volume's; by default the cluster's default. }
  workload_timeout: { type: duration, default: 10m, tunable: true, description: How long each part may take to be ready. }
