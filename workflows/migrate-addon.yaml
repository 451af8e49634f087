description: Take an addon from the version that runs to a newer one, hop by hop.

inputs:
  migration: { type: string, description: "A shipped migration (calico, coredns, kube-dns, kube-proxy, legacy-metrics-server or tiller), or the folder of your own. Where a name is both, write `shipped:NAME` or `./NAME`." }
  to: { type: version, optional: true, description: The addon's version to go to; by default the migration chooses. }
  manifest: { type: path, optional: true, description: The new version's manifest; by default the one in the control plane's boot data. }
  template_dir: { type: path, optional: true, description: The generator's output that has that boot data; by default the apimodel's own. }
  values: { type: map, default: {}, tunable: true, description: What the script sees as `ctx.values`. }

sequence:
  lock: { uses: kube/lock }
  find:
    description: Find the hops from the version that runs.
    uses: addon/find-hops
    pass: [inputs]
  take: { uses: ./addons/take-hops.yaml, pass: [steps.find.outputs.hops] }

outputs_from: [steps.take.outputs]
outputs:
  addon: ${{ steps.find.outputs.addon }}
