description: Report all that could stop an upgrade, changing nothing.

inputs:
  scope: { group: ./inputs/plan.yaml }
  of_kind: { group: kind:inputs.yaml, optional: true }

sequence:
  target: { uses: kind:target.yaml, optional: true, pass: [inputs] }
  # So that the plan takes up what an unfinished upgrade has recorded.
  operation:
    uses: kube/operation
    pass: [version, steps.target.outputs.operation]
    with:
      name: ${{ steps.target.outputs?.operation?.name ?? "upgrade" }}
  plan: { uses: kind:plan.yaml, pass: [inputs, steps.target.outputs] }
  checks: { uses: ./parts/checks.yaml, pass: [inputs, steps.plan.outputs] }

outputs:
  plan: ${{ steps.checks.outputs.summary }}
  findings: ${{ steps.checks.outputs.findings }}
