description: The inputs of every pipeline that takes nodes down.

inputs:
  policy: { group: ./policy.yaml }
  drain_timeout: { type: duration, optional: true, tunable: true, description: "How long each drain may take; by default 20m, or 60m on Azure Stack Hub." }
  volume_timeout: { type: duration, default: 10m, tunable: true, description: How long its volumes may then take to detach. }
  workload_timeout: { type: duration, default: 10m, tunable: true, description: How long evicted pods may take to be ready; 0s does not wait. }
  before_upgrade: { type: workflow, optional: true, description: Your own workflow to run before the first change. }
  before_node: { type: workflow, optional: true, description: Your own workflow to run before each node. It may take `node` and `pool`. }
  after_node: { type: workflow, optional: true, description: "Your own workflow to run after each node, where `node` is the one that now serves." }
