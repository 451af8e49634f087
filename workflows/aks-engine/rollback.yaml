description: Get the templates of the apimodel that an upgrade backed up.

inputs:
  version: { type: version }
  template_dir: { type: path, optional: true, tunable: true, description: The generator's output for that version; by default the cluster's own. }
  generator: { type: path, optional: true, tunable: true, description: "A generator that knows that version, for an apimodel that has been edited since; by default the one on the PATH." }
  force: { type: bool, default: false, description: Take the control plane back one minor version too; Kubernetes does not support that. }
  vms: { group: ./parts/vm-inputs.yaml }

steps:
  target: { uses: ./target.yaml, pass: [inputs], with: { back: true } }

outputs_from: [steps.target.outputs]
outputs:
  back: true
