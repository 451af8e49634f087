description: Decide which nodes are upgraded, and in what order.

inputs:
  scope: { group: replank:inputs/plan.yaml }

steps:
  plan: { uses: kube/plan-upgrade, pass: [inputs] }

outputs_from: [steps.plan.outputs]
outputs:
  selects_nothing: false
  out_of_scope: ${{ steps.plan.outputs.left }}
  finished:
    version: ${{ inputs.version }}
