// A step in rhai: `with` arrives as `args`, and the last expression is the output `value`.
kube::list("Node", #{ labels: `agentpool=${args.pool}` }).map(|node| node.metadata.name)
