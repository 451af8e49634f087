description: Reboot a drained node, and wait until it is Ready.

inputs:
  node: { type: string }
  boot_id: { type: string, optional: true }
  node_timeout: { type: duration }

sequence:
  reboot:
    uses: ssh/reboot
    pass: [node, boot_id]
    with: &timeout
      timeout: ${{ inputs.node_timeout }}
  ready:
    uses: kube/wait-node
    pass: [node, steps.reboot.outputs.previous_boot]
    with: *timeout
