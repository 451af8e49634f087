name: upgrade-test
description: Upgrade a cluster under workloads of its own, and see that they work before, halfway and after.

inputs:
  version: { type: version, description: The Kubernetes version to upgrade to. }
  template_dir: { type: path, optional: true, tunable: true, description: The generator's output for that version; without it the generator is run. }
  generator: { type: path, optional: true, tunable: true, description: The program; by default aks-engine-azurestack or aks-engine on the PATH. }
  upgrade: { type: workflow, default: upgrade, description: "The pipeline to test. It takes `version` and `control_plane_only`, and may take `template_dir`." }
  namespace: { type: string, default: replank-upgrade-test, description: "Made for the test, and deleted afterwards." }
  image: { type: string, default: "busybox:1.37", tunable: true, description: Any image with busybox's httpd and cp. }
  load_balancer: { type: bool, default: true, description: "Test a load balancer, which this machine must be able to reach." }
  volume: { type: bool, default: true, description: Test a persistent volume. }
  storage_class: { type: string, optional: true, tunable: true, description: The volume's; by default the cluster's default. }
  max_gap: { type: duration, optional: true, tunable: true, description: Fail if the service is ever down for longer. }
  probe_every: { type: duration, default: 1s, tunable: true, description: How often the service is asked. }
  workload_timeout: { type: duration, default: 10m, tunable: true, description: How long each part may take to be ready. }

steps:
  generate:
    uses: aks-engine/generate-templates
    if: ${{ inputs.template_dir == () && inputs.generator != () }}
    with:
      version: ${{ inputs.version }}
      generator: ${{ inputs.generator }}

  # A step of its own, since `create` owes the namespace's deletion from the moment that it starts.
  existing:
    uses: kube/get
    with:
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
    with:
      namespace: ${{ inputs.namespace }}
      image: ${{ inputs.image }}
      load_balancer: ${{ inputs.load_balancer }}
      volume: ${{ inputs.volume }}
      storage_class: ${{ inputs.storage_class }}
      timeout: ${{ inputs.workload_timeout }}
    defer:
      uses: kube/delete
      timeout: 25m
      with:
        kind: Namespace
        name: ${{ inputs.namespace }}
        timeout: 20m

  before:
    uses: ./parts/upgrade-test/validate.yaml
    with: &validate
      namespace: ${{ inputs.namespace }}
      token: ${{ steps.create.outputs.token }}
      url: ${{ steps.create.outputs.url }}
      volume: ${{ inputs.volume }}
      timeout: ${{ inputs.workload_timeout }}

  # A block, so that the probe has ended before the service is torn down.
  watched:
    needs: [before]
    steps:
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
        needs: [probe]
        with:
          <<: &target
            version: ${{ inputs.version }}
            template_dir: ${{ steps.generate.outputs?.dir ?? inputs.template_dir }}
          control_plane_only: true
      api_servers:
        uses: kube/check-control-plane
        needs: [control_plane]
        with:
          version: ${{ inputs.version }}
      halfway:
        uses: ./parts/upgrade-test/validate.yaml
        needs: [api_servers]
        with: *validate

      nodes:
        uses: ${{ inputs.upgrade }}
        needs: [halfway]
        with:
          <<: *target
          control_plane_only: false
      kubelets:
        uses: kube/verify-versions
        needs: [nodes]
        with:
          version: ${{ inputs.version }}
      after:
        uses: ./parts/upgrade-test/validate.yaml
        needs: [kubelets]
        with: *validate

      changed:
        uses: core/assert
        needs: [after]
        with:
          that: ${{ steps.create.outputs.kubelets.some(|kubelet| kubelet != inputs.version) }}
          message: every node ran ${{ inputs.version }} before the workloads were made, so no upgrade was tested

      availability:
        uses: http/availability
        needs: [changed]
        with:
          probe: the service
          max_gap: ${{ inputs.max_gap }}
    outputs:
      nodes_upgraded: ${{ steps.create.outputs.kubelets.filter(|kubelet| kubelet != inputs.version).len() }}
      availability: ${{ steps.availability.outputs }}
      skipped: ${{ steps.after.outputs.skipped }}

outputs:
  version: ${{ inputs.version }}
  nodes_upgraded: ${{ steps.watched.outputs.nodes_upgraded }}
  availability: ${{ steps.watched.outputs.availability }}
  skipped: ${{ steps.watched.outputs.skipped }}
