inputs:
  except: { type: list, default: [], description: Nodes that may run another. }
  left_out: { type: list, default: [], description: Nodes that need not have been replaced or rebooted after all. }
  skip_checks: { type: list, default: [], tunable: true, description: "What to waive, each as `CHECK` or `CHECK:OBJECT`." }
  workload_timeout: { type: duration, default: 10m, tunable: true, description: How long workloads may take to be ready again; 0s only warns. }
  baseline: { type: outputs, of: kube/record-baseline, optional: true, description: By default what an unfinished run keeps in the cluster. }
