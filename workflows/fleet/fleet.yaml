name: fleet
description: Run a pipeline on every cluster of a fleet, stage by stage.

inputs:
  fleet: { group: ./inputs.yaml }

sequence:
  check:  # a block, so that a blocker found later cannot keep a half-done cluster waiting
    description: Check every cluster before the first is touched.
    steps:
      all: { uses: ./check.yaml, pass: [fleet] }
  stages:
    for_each:
      items: ${{ inputs.stage_order }}  # only names: a resumed run then follows the file as it is now
      as: name
    sequence:
      approve:
        uses: core/approve
        if: ${{ inputs.stages[name].approve && !inputs.stages[name].clusters.is_empty }}  # --except may leave none
        with:
          message: "Begin the stage ${{ name }}, with ${{ inputs.work }} on ${{ inputs.stages[name].clusters.join(\", \") }}?"
      clusters:
        for_each:  # the step keeps to `at_once`, so that one that waits for its window holds up no other
          items: ${{ inputs.stages[name].clusters }}
          as: cluster
          concurrency: ${{ max(inputs.stages[name].clusters.len, 1) }}
        uses: fleet/run
        uninterruptible: true  # a signal reaches each run, which then stops in good order
        on_resume: repeat
        pass: [cluster]
        with: &stage
          stage: ${{ inputs.stages[name] }}
      finish:
        uses: fleet/finish-stage
        with: { <<: *stage, clusters: "${{ steps.clusters.outputs }}" }
      soak:
        uses: fleet/soak
        if: ${{ !inputs.stages[name].clusters.is_empty }}
        pass: [steps.finish.outputs.succeeded]
        with: *stage
      done:
        uses: core/notify
        with:
          message: the stage ${{ name }} is done
    outputs_from: [steps.finish.outputs]
  failures:
    uses: core/assert
    on_failure: plan_again  # the next run tries those clusters again
    with:
      that: ${{ steps.stages.outputs.values().all(|stage| stage.failed.is_empty) }}
      message: "every stage is done, but these clusters have failed: ${{ steps.stages.outputs.values().reduce(|all, stage| all + stage.failed, []).join(\", \") }}"
  added:  # to a stage that was done, in the file or by leaving --except out
    steps: {}
    outputs:
      names: ${{ inputs.stage_order.reduce(|all, name| all + inputs.stages[name].clusters.filter(|it| it !in steps.stages.outputs[name].succeeded), []) }}
  none_missed:
    uses: core/assert
    on_failure: plan_again
    with:
      that: ${{ steps.added.outputs.names.is_empty }}
      message: "these clusters were added after their stage was done, and the same command now takes them: ${{ steps.added.outputs.names.join(\", \") }}"

outputs:
  succeeded: ${{ steps.stages.outputs.values().reduce(|all, stage| all + stage.succeeded, []) }}
