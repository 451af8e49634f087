name: replace-instances
description: Replace the outdated instances of a scale set in batches. New ones are Ready before an old one is touched.

inputs:
  pool: { type: string, description: The pool. }
  plan: { type: map, description: Its `scale_set` in aks-engine/plan. }
  under_way: { type: list, description: The `under_way` of aks-engine/plan. }
  templates: { type: map, description: The outputs of aks-engine/load-templates. }
  options: { type: map, description: The timeouts and drain settings of upgrade.yaml. }

steps:
  model:                                     # where there are batches, `grow` sees to it
    uses: aks-engine/update-scale-set
    if: ${{ inputs.plan.update_model && inputs.plan.batches.is_empty }}
    with: &set
      templates: ${{ inputs.templates }}
      pool: ${{ inputs.pool }}

  batches:
    for_each:
      items: ${{ inputs.plan.batches }}
      as: batch
      key: ${{ batch.number }}
    steps:
      gates:
        for_each: &each
          items: ${{ batch.nodes }}
          as: agent
          key: ${{ agent.name }}
          concurrency: ${{ batch.nodes.len }}
        steps:
          before_node:
            uses: core/hook
            if: ${{ !(agent.name in inputs.under_way) }}
            with:
              name: before_node
              context:
                node: &node
                  name: ${{ agent.name }}
                  pool: ${{ agent.pool }}
                  version: ${{ agent.version }}
                  successor: null            # Azure has yet to name it

      # If this block fails, the new instances are removed and the old ones keep serving.
      successors:
        needs: [gates]
        defer:                               # a paid defer runs its step again on resume: the
          uses: core/assert                  # autoscaler may have taken a new instance in between
          with: { that: true }
        steps:
          grow:
            uses: aks-engine/grow-scale-set
            retry: { attempts: 3, delay: 30s }
            with:
              <<: *set
              replaces: ${{ batch.nodes.map(|node| node.vm_id) }}
          nodes:
            for_each:
              <<: *each
              items: ${{ batch.nodes.filter(|node| steps.grow.outputs.successors[node.vm_id] != ()) }}
            steps:
              labels:                        # `grow` gives them as a node registers, unless it was interrupted
                uses: kube/carry-over
                with:
                  from: ${{ agent.name }}
                  to: ${{ steps.grow.outputs.successors[agent.vm_id] }}
                  timeout: ${{ inputs.options.vm_timeout }}
              ready:
                uses: kube/wait-node
                with:
                  node: ${{ steps.grow.outputs.successors[agent.vm_id] }}
                  version: ${{ inputs.templates.version }}
                  timeout: ${{ inputs.options.vm_timeout }}
        outputs:
          names: ${{ steps.grow.outputs.successors }}

      nodes:
        for_each: *each
        steps:
          retire:
            uses: ./retire-instance.yaml
            with:
              agent: ${{ agent }}
              successor: ${{ steps.successors.outputs.names[agent.vm_id] }}
              templates: ${{ inputs.templates }}
              options: ${{ inputs.options }}
          after_node:
            uses: core/hook
            needs: [retire]
            with:
              name: after_node
              context:
                node:
                  <<: *node
                  successor: ${{ steps.successors.outputs.names[agent.vm_id] }}
    outputs:
      replaced: ${{ steps.nodes.outputs.keys() }}

  finish:
    uses: aks-engine/finish-scale-set
    needs: [model, batches]
    with: *set

outputs:
  replaced: ${{ steps.batches.outputs.values().reduce(|all, batch| all + batch.replaced, []) }}
