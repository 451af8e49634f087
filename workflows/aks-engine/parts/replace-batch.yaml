description: Replace a batch of a scale set's instances. The new ones are Ready before an old one is touched.

inputs:
  common: { group: ./inputs.yaml }
  pool: { type: string }
  nodes: { type: outputs, of: aks-engine/plan, at: "pools[].nodes" }

sequence:
  gates:
    for_each: &each
      items: ${{ inputs.nodes }}
      as: node
      key: ${{ node.name }}
      concurrency: ${{ inputs.nodes.len }}
      skippable: true
    sequence:
      before_node:
        uses: core/hook
        if: &is_whole ${{ !(node.name in inputs.under_way) }}
        with:
          name: before_node
          context:
            node: &context
              name: ${{ node.name }}
              pool: ${{ node.pool }}
              version: ${{ node.version }}
              successor: null  # Azure has yet to name it
      before_node_slot:
        uses: ${{ inputs.before_node }}
        if: *is_whole
        pass: [pool]
        with: &node
          node: ${{ node.name }}
  # If this block fails, the new instances are removed and the old ones keep serving.
  successors:
    on_resume: repeat  # the autoscaler may have taken a new instance in between
    steps:
      grow:
        uses: aks-engine/grow-scale-set
        retry: { attempts: 3, delay: 30s }
        pass: [templates, pool]
        with:
          replaces: ${{ inputs.nodes.filter(|node| node.name in steps.gates.outputs).map(|node| node.vm_id) }}
      nodes:
        for_each:
          <<: *each
          items: ${{ inputs.nodes.filter(|node| steps.grow.outputs.successors.get(node.vm_id) != ()) }}
        steps:
          labels:  # `grow` gives them as a node registers, unless it was interrupted
            uses: kube/carry-over
            with:
              from: ${{ node.name }}
              to: &new ${{ steps.grow.outputs.successors[node.vm_id] }}
              timeout: ${{ inputs.vm_timeout }}
          ready:
            uses: kube/wait-node
            pass: [templates.version]
            with:
              node: *new
              timeout: ${{ inputs.vm_timeout }}
    outputs_from: [steps.grow.outputs]
  nodes:
    for_each:
      <<: *each
      items: ${{ inputs.nodes.filter(|node| node.name in steps.gates.outputs) }}
    on_skip:
      uses: aks-engine/discard-instances
      pass: [templates, pool]
      with: { replaces: ["${{ node.vm_id }}"], or_keep: true }
    sequence:
      retire:
        sequence:
          exclude:
            uses: kube/exclude-from-load-balancers
            with:
              <<: *node
              pause: ${{ inputs.settle }}
          drain:  # the old VM stays until its pods are ready elsewhere
            uses: kube/drain
            pass: [policy, volume_timeout, workload_timeout]
            with:
              <<: *node
              missing_ok: true
              deletes_machine: true
              timeout: ${{ inputs.drain_timeout }}
            defer: { uses: kube/unmark, with: { <<: *node, marks: [cordoned] } }
          delete:
            uses: aks-engine/delete-instance
            commit: true
            pass: [templates, node]
            with:
              successor: &successor ${{ steps.successors.outputs.successors[node.vm_id] }}
          delete_node:
            uses: kube/delete-node
            with:
              <<: *node
              uid: ${{ node.node_uid }}
      after_node_slot:
        uses: ${{ inputs.after_node }}
        if: ${{ steps.successors.outputs.successors[node.vm_id] != () }}
        pass: [pool]
        with: { node: *successor }
      after_node:
        uses: core/hook
        with:
          name: after_node
          context:
            node: { <<: *context, successor: *successor }

outputs:
  replaced: ${{ steps.nodes.outputs.keys() }}
