description: Switch back on what a run that died on another machine left off.

sequence:
  autoscaler: { uses: kube/resume-autoscaler }
  marks:
    uses: kube/unmark
    with: { marks: [cordoned, outdated, out_of_load_balancers] }
  notes:  # the verification waits for those pods
    uses: kube/wait-displaced
    needs: []
    with: { timeout: 0s }
