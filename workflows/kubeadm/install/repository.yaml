description: Point a node's package sources at the repository of the target's minor version. A mirror with another layout is left alone.

inputs:
  common: { group: ./inputs.yaml }
  folder: { type: string, description: Where the package manager keeps its sources. }

sequence:
  find:
    <<: &run
      uses: ssh/run
      retry: { attempts: 3, delay: 5s }
      pass: [node]
    with:
      sudo: true
      command: [grep, -R, -l, "core:/stable:/", "${{ inputs.folder }}"]
      ok_codes: [0, 1]
      quiet: true
  switch:
    for_each:
      items: ${{ steps.find.outputs.stdout.split("\n").filter(|line| line.starts_with(inputs.folder)) }}
    <<: *run
    with:
      sudo: true
      command: [sed, -i, -E, 's#(core:/stable:/)v[0-9.]+/#\1v${{ inputs.version.major }}.${{ inputs.version.minor }}/#g', --, "${{ item }}"]
