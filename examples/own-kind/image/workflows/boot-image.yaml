description: Install the image on a drained node, and boot it.

inputs:
  node: { type: string }
  version: { type: version }

sequence:
  install: { uses: image/install, pass: [node, version] }
  reboot: { uses: ssh/reboot, pass: [node] }
  ready: { uses: kube/wait-node, pass: [node, version, steps.reboot.outputs.previous_boot] }
