name: tidy
description: Switch back on what a run that died on another machine left off. Usually there is nothing.

steps:
  autoscaler:
    uses: kube/resume-autoscaler
  marks:
    uses: kube/unmark
    needs: [autoscaler]
    with:
      marks: [cordoned, outdated, out_of_load_balancers]
  notes:                                     # the verification waits for those pods
    uses: kube/wait-displaced
    with: { timeout: 0s }
