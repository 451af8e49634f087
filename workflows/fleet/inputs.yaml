description: What `replank fleet` has read from the fleet's file.

inputs:
  work: { type: string, description: "The pipeline and its version, which a resumed run must keep." }
  stage_order: { type: list, description: The names of the stages. }
  stages: { type: map, tunable: true, description: Each stage by its name. }
