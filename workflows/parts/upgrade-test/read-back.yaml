description: See that a workload is ready, and that its Service serves what it was given.

inputs:
  workloads: { group: ./inputs.yaml }
  kind: { type: string }
  name: { type: string }
  source: { type: string, description: What holds its page. }
  token: { type: string }

sequence:
  ready:
    uses: kube/rollout
    pass: [kind, name, namespace]
    with:
      timeout: ${{ inputs.workload_timeout }}
  page:
    uses: kube/proxy
    retry: { attempts: 24, delay: 5s }
    pass: [name, namespace]
  intact:
    uses: core/assert
    with:
      that: ${{ (steps.page.outputs.body ?? "") == inputs.source + " " + inputs.token }}
      message: the ${{ inputs.source }} no longer holds what the test wrote to it
