description: Take a kubeadm cluster through each minor version, with the chosen addons' hops and etcd's patch between them.
kind: kubeadm

inputs:
  scope: { group: ./inputs/plan.yaml }
  settings: { group: ./inputs/nodes.yaml }
  of_kind: { group: ./kubeadm/inputs.yaml }
  install.folder: { type: path, optional: true, tunable: true, description: "For an air-gapped site: a folder with a subfolder of programs for each version." }
  via: { type: list, default: [], description: "The release to take of each minor version on the way; by default the newest in `install.folder`." }
  raise_etcd: { type: bool, default: true, tunable: true, description: Raise etcd first to the patch release that its next minor version needs. }
  confirm: { type: bool, default: false, tunable: true, description: Show the plan and ask before the first change. }

sequence:
  lock: { uses: kube/lock, with: { skips: none } }  # no worker may fall two minor versions behind
  # A resumed run keeps to this plan, since it does not enter a finished block again.
  plan:
    sequence:
      folder:
        uses: kubeadm/list-releases
        if: &has_folder ${{ inputs["install.folder"] != () }}
        with: &folder
          folder: ${{ inputs["install.folder"] }}
      route:
        uses: kube/route
        pass: [version, via, facts]
        with:
          available: ${{ steps.folder.outputs?.releases ?? [] }}
      split:
        uses: kube/split-route
        pass: [steps.route.outputs, raise_etcd]
        with:
          addons: ${{ (inputs.addons + inputs.addon_versions.keys()).filter(|name| !(name in inputs.skip_migrations)) }}
          leaves_workers: ${{ inputs.control_plane_only || inputs.nodes != () || !inputs.except.is_empty }}
      programs:
        uses: kubeadm/list-releases
        if: *has_folder
        with:
          <<: *folder
          needed: ${{ steps.split.outputs.minors.map(|minor| minor.version) }}
      addons:
        uses: addon/survey-route
        pass: [migrations, addons, facts, steps.split.outputs.minors]
        with:
          versions: ${{ inputs.addon_versions }}
          skip: ${{ inputs.skip_migrations }}
          values: ${{ inputs.migration_values }}
      order: { uses: kube/announce-route, pass: [steps.route.outputs.route, steps.addons.outputs.minors, raise_etcd, etcd_image] }
      # The nodes can be checked only for the first minor version. Each upgrade checks them again as it begins.
      operation:
        uses: kube/operation
        with:
          name: upgrade
          version: &first ${{ steps.split.outputs.minors[0].version }}
      first: { uses: ./kubeadm/plan.yaml, pass: [inputs], with: { version: *first } }
      preflight:
        uses: ./parts/checks.yaml
        pass: [inputs, steps.first.outputs]
        with:
          version: *first
          migrate: false
          # Nothing that lies ahead may keep a half-done node down.
          findings: >-
            ${{ steps.first.outputs.findings + steps.addons.outputs.findings
              + if steps.first.outputs.under_way.is_empty { steps.split.outputs.findings } else { [] } }}
      confirm:
        uses: core/approve
        if: ${{ inputs.confirm }}
        with:
          message: "${{ steps.order.outputs.summary }}\n${{ steps.preflight.outputs.summary }}"
          or_refuse: true
    outputs:
      minors: ${{ steps.addons.outputs.minors }}

  minors:
    description: Upgrade to each minor version in turn.
    for_each:
      items: ${{ steps.plan.outputs.minors }}
      as: minor
      key: ${{ minor.version }}
    uses: ./upgrade.yaml
    pass: [inputs]
    with:
      version: ${{ minor.version }}
      addon_versions: ${{ minor.versions }}
      confirm: false

outputs:
  version: ${{ steps.plan.outputs.minors[-1].version }}
  minors: ${{ steps.minors.outputs }}
  migrated: ${{ steps.minors.outputs.values().reduce(|all, minor| all + minor.migrated, []) }}
