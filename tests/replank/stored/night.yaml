# The workflow of the unfinished run in journal-1.sql, which has pinned this text.
inputs:
  to: { type: version }
  rest: { type: duration }
  share: { type: amount }
  token: { type: secret }
steps:
  flaky:
    uses: core/exec
    retry: { attempts: 2, delay: 1ms }
    with: { command: [sh, -c, "echo flaky >> log; [ -e tried ] || { touch tried; false; }"] }
  never: { uses: core/assert, if: "${{ false }}", with: { that: false } }
  look: { uses: core/verdict, with: { findings: [] } }
  ask: { uses: core/approve, needs: [flaky, never, look], with: { message: Go on? } }
  kept:
    uses: core/script
    needs: ask
    with:
      args: { to: "${{ inputs.to }}", rest: "${{ inputs.rest }}", share: "${{ inputs.share }}" }
      source: log("keeping"); args
  each:
    needs: kept
    for_each: { items: [a, b] }
    uses: core/exec
    with: { command: [sh, -c, echo each >> log] }
    undo: { uses: core/exec, with: { command: [sh, -c, echo undo >> log] } }
  pause:
    uses: core/exec
    needs: each
    commit: true
    with: { command: [sh, -c, echo pause >> log] }
    defer: { uses: core/exec, with: { command: [sh, -c, echo resume >> log] } }
  work:
    uses: core/exec
    needs: pause
    with:
      command: [sh, -c, "until [ -e go ]; do sleep 0.1; done; echo work with $TOKEN >> log"]
      env: { TOKEN: "${{ inputs.token }}" }
outputs:
  kept:
    - ${{ steps.kept.outputs.value.to.minor }}
    - ${{ steps.kept.outputs.value.rest.seconds }}
    - ${{ steps.kept.outputs.value.share.of(7) }}
