description: Build the only control-plane node, whose old VM is gone, to get the API back.

inputs:
  lone_master: { type: outputs, of: aks-engine/check-lone-master }
  templates: { type: outputs, of: aks-engine/load-templates }
  vms: { group: ./parts/vm-inputs.yaml }

# The old OS disk stays, so the plan finds this node half done, and finishes it under the lock.
sequence:
  recreate:
    uses: aks-engine/recreate-vm
    retry: { attempts: 2, delay: 30s }
    pass: [lone_master, templates, vms]
    with:
      boot_timeout: ${{ inputs.vm_timeout }}
  ready:
    uses: kube/wait-node
    with:
      node: ${{ inputs.lone_master.name }}
      timeout: ${{ inputs.vm_timeout }}
