name: fleet
description: Upgrade every cluster that has a profile in a folder, a canary cluster first.

inputs:
  folder: { type: path, description: "Holds a profile NAME.yaml for each cluster." }
  version: { type: version, description: The Kubernetes version to upgrade to. }
  canary: { type: string, description: The NAME of the cluster that goes first. }
  soak: { type: duration, default: 1h, tunable: true, description: The pause after the canary. }
  at_once: { type: int, default: 2, tunable: true, description: How many of the others run side by side. }
  tolerate: { type: int, default: 0, tunable: true, description: How many of them may fail before no more start. }
  replank: { type: string, default: replank, description: The program. }

# Each upgrade is a run of its own, with its own lock. Stopping this workflow kills them, and running it again resumes them.
steps:
  files:
    uses: core/exec
    with:
      command: [ls, --, "${{ inputs.folder }}"]

  canary:
    uses: core/exec
    needs: [files]
    timeout: 24h
    with:
      command:
        - ${{ inputs.replank }}
        - upgrade
        - --profile=${{ inputs.folder }}/${{ inputs.canary }}.yaml
        - --upgrade-version=${{ inputs.version }}

  soak:
    uses: core/sleep
    needs: [canary]
    with:
      duration: ${{ inputs.soak }}

  others:
    uses: core/exec
    needs: [soak]
    timeout: 24h
    for_each:
      items: ${{ steps.files.outputs.stdout.split("\n").filter(|file| file.ends_with(".yaml") && file != inputs.canary + ".yaml") }}
      as: file
      concurrency: ${{ inputs.at_once }}
      tolerate: ${{ inputs.tolerate }}
    with:
      command:
        - ${{ inputs.replank }}
        - upgrade
        - --profile=${{ inputs.folder }}/${{ file }}
        - --upgrade-version=${{ inputs.version }}

outputs:
  upgraded: ${{ [inputs.canary + ".yaml"] + steps.others.outputs.keys() }}
