description: Upgrade a cluster under workloads of its own, and see that they work before, halfway and after.

inputs:
  version: { type: version, description: The Kubernetes version to upgrade to. }
  source: { group: ./aks-engine/parts/generator-inputs.yaml }
  upgrade: { type: workflow, default: upgrade, description: "The pipeline to test. It takes `version` and `control_plane_only`, and may take `template_dir`." }
  workloads: { group: ./parts/upgrade-test/inputs.yaml }
  max_gap: { type: duration, optional: true, tunable: true, description: Fail if the service is ever down for longer. }
  probe_every: { type: duration, default: 1s, tunable: true, description: How often the service is asked. }

sequence:
  generate:
    uses: aks-engine/generate-templates
    if: ${{ inputs.template_dir == () && inputs.generator != () }}
    pass: [version, generator]
  # A step of its own, since the namespace's deletion is pending from the moment that `create` starts.
  existing:
    uses: kube/get
    needs: []
    with: &namespace
      kind: Namespace
      name: ${{ inputs.namespace }}
  own_namespace:
    uses: core/assert
    with:
      that: ${{ steps.existing.outputs.object == () || steps.existing.outputs.object.metadata.get("labels")?.get("replank/upgrade-test") != () }}
      message: the namespace ${{ inputs.namespace }} is not the test's own, and the test would delete it; name another with `--set namespace=…`
  create:
    uses: ./parts/upgrade-test/create.yaml
    needs: [own_namespace, generate]
    pass: [workloads]
    defer:
      uses: kube/delete
      timeout: 25m
      with: { <<: *namespace, timeout: 20m }
  before: &validate
    uses: ./parts/upgrade-test/validate.yaml
    pass: [workloads, steps.create.outputs]
  watched:  # a block, so that the probe has ended before the service is torn down
    sequence:
      probe:
        uses: http/probe
        with:
          name: the service
          url: ${{ steps.create.outputs.url }}
          service: "${{ if inputs.load_balancer { () } else { #{ name: `deployment`, namespace: inputs.namespace } } }}"
          contains: ${{ steps.create.outputs.token }}
          every: ${{ inputs.probe_every }}
      control_plane:
        uses: ${{ inputs.upgrade }}
        with:
          <<: &target
            version: ${{ inputs.version }}
            template_dir: ${{ steps.generate.outputs?.dir ?? inputs.template_dir }}
          control_plane_only: true
      api_servers: { uses: kube/check-control-plane, pass: [version] }
      halfway: *validate
      nodes:
        uses: ${{ inputs.upgrade }}
        with: { <<: *target, control_plane_only: false }
      kubelets: { uses: kube/verify-versions, pass: [version] }
      after: *validate
      changed:
        uses: core/assert
        with:
          that: ${{ steps.create.outputs.kubelets.some(|kubelet| kubelet != inputs.version) }}
          message: every node ran ${{ inputs.version }} before the workloads were made, so no upgrade was tested
      availability:
        uses: http/availability
        pass: [max_gap]
        with: { probe: the service }
    outputs:
      nodes_upgraded: ${{ steps.create.outputs.kubelets.filter(|kubelet| kubelet != inputs.version).len() }}
      availability: ${{ steps.availability.outputs }}
      skipped: ${{ steps.after.outputs.skipped }}

outputs_from: [steps.watched.outputs]
outputs:
  version: ${{ inputs.version }}
