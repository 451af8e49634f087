description: Check every cluster, and refuse if one is blocked.

inputs:
  fleet: { group: ./inputs.yaml }

sequence:
  clusters:
    for_each:
      items: ${{ inputs.stage_order.reduce(|all, name| all + inputs.stages[name].clusters, []) }}
      as: cluster
      concurrency: 8
    uses: fleet/check
    pass: [cluster]
  blocked:
    steps: {}
    outputs:
      names: ${{ steps.clusters.outputs.keys().filter(|name| steps.clusters.outputs[name].blocker != ()) }}
  verdict:
    uses: core/refuse
    if: ${{ !steps.blocked.outputs.names.is_empty }}
    with:
      message: "no cluster is begun, since these are blocked: ${{ steps.blocked.outputs.names.join(\", \") }}"
      help: fix or waive what is said of each, or leave it out with --except
