description: See that a workload is ready, and that its Service serves what it was given.

inputs:
  namespace: { type: string }
  kind: { type: string }
  name: { type: string }
  source: { type: string, description: What holds its page. }
  token: { type: string }
  timeout: { type: duration }

steps:
  ready:
    uses: kube/rollout
    with:
      kind: ${{ inputs.kind }}
      name: ${{ inputs.name }}
      namespace: ${{ inputs.namespace }}
      timeout: ${{ inputs.timeout }}
  page:
    uses: kube/proxy
    needs: [ready]
    retry: { attempts: 24, delay: 5s }
    with:
      name: ${{ inputs.name }}
      namespace: ${{ inputs.namespace }}
  intact:
    uses: core/assert
    with:
      that: ${{ (steps.page.outputs.body ?? "") == inputs.source + " " + inputs.token }}
      message: the ${{ inputs.source }} no longer holds what the test wrote to it
