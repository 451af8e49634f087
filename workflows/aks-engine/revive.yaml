inputs:
  templates: { type: outputs, of: aks-engine/load-templates }
  vms: { group: ./parts/vm-inputs.yaml }

steps:
  lone_master: { uses: aks-engine/check-lone-master, pass: [templates, silent_master_is_broken] }
  # The old OS disk stays, so the plan finds this node half done, and finishes it under the lock.
  build:
    description: Build the only control-plane node, whose old VM is gone, to get the API back.
    if: ${{ steps.lone_master.outputs.down }}
    uninterruptible: true
    sequence:
      recreate:
        uses: aks-engine/recreate-vm
        retry: { attempts: 2, delay: 30s }
        pass: [steps.lone_master.outputs, templates, vms]
        with:
          boot_timeout: ${{ inputs.vm_timeout }}
      ready:
        uses: kube/wait-node
        with:
          node: ${{ steps.lone_master.outputs.name }}
          timeout: ${{ inputs.vm_timeout }}
