description: Renew a kubeadm cluster's certificates node by node, also once they have expired, and write a new kubeconfig.
kind: kubeadm

inputs:
  validity: { type: duration, optional: true, description: "How long the new certificates last; by default the cluster's certificateValidityPeriod, or a year." }
  new_kubeconfig: { type: path, optional: true, tunable: true, description: "The file for the administrator's new kubeconfig; by default one in ~/.kube." }
  overwrite: { type: bool, default: false, tunable: true, description: Let it replace a file of yours. }
  hosts: { type: list, default: [], tunable: true, description: "The control-plane hosts, as ssh takes them, for when the API does not answer." }
  except: { type: list, default: [], tunable: true, description: Nodes to leave as they are. }
  settings: { group: ./inputs/nodes.yaml }
  node_timeout: { type: duration, default: 10m, tunable: true, description: How long each restarted pod or kubelet may take to serve again. }

sequence:
  # 1. The lock needs an API, and a credential that it accepts.
  revive:
    on_resume: repeat
    sequence:
      expired: { uses: kubeadm/find-expired, pass: [hosts, except, validity, new_kubeconfig, overwrite] }
      rescue:
        uses: kubeadm/rescue-certificates
        if: ${{ !steps.expired.outputs.nodes.is_empty }}
        pass: [hosts, except, validity]
        with: &timeout
          timeout: ${{ inputs.node_timeout }}
    outputs:
      has_expired: ${{ steps.expired.outputs.signed_in || !steps.expired.outputs.nodes.is_empty }}
      rescued: ${{ steps.rescue.outputs?.rescued ?? [] }}

  # 2. Plan, and check.
  operation: { uses: kube/operation, with: { name: renew-certificates } }
  lock: { uses: kube/lock, with: { skips: workers } }
  monitor: { uses: kube/monitor }  # for the report
  first_kubeconfig:  # so that the operator can look at whatever fails later
    uses: kubeadm/save-kubeconfig
    if: ${{ steps.revive.outputs.has_expired }}
    needs: [lock]
    pass: &destination [except, new_kubeconfig, overwrite]
  left_out: { uses: kube/left-out, on_resume: repeat, pass: [except] }
  plan: { uses: kubeadm/plan-renewal, pass: [steps.left_out.outputs, validity] }
  expired_kubelets:  # before any check can stop the run, since their pods are about to be evicted
    for_each:
      items: ${{ steps.plan.outputs.expired_kubelets }}
      as: node
      concurrency: 8
    uses: kubeadm/renew-kubelet-certificate
    pass: [node, validity, steps.plan.outputs.signer]
    with: *timeout
  kubelets:
    uses: kube/plan-nodes
    if: &drains ${{ !steps.plan.outputs.due_kubelets.is_empty }}
    pass: [max_unavailable, canary]
    with:
      nodes: ${{ steps.plan.outputs.due_kubelets }}
  workloads:
    uses: kube/inspect-workloads
    if: *drains
    pass: [settings, steps.kubelets.outputs]
    with:
      nodes: ${{ steps.plan.outputs.due_kubelets }}
  verdict:
    uses: core/verdict
    with:
      findings: ${{ steps.plan.outputs.findings + (steps.kubelets.outputs?.findings ?? []) + (steps.workloads.outputs?.findings ?? []) }}
      skip: ${{ inputs.skip_checks }}
      checks: []
  before_upgrade:
    uses: core/hook
    on_resume: repeat
    with:
      name: before_upgrade
      context:
        masters: ${{ steps.plan.outputs.masters.map(|node| node.name) }}
        agents: &agents ${{ (steps.kubelets.outputs?.workers ?? []).map(|node| node.name) }}
        under_way: ${{ steps.plan.outputs.under_way }}
  before_upgrade_slot:
    uses: ${{ inputs.before_upgrade }}
  baseline: { description: Note what runs now., uses: kube/record-baseline, with: { key: renewal-baseline } }

  # 3. Renew.
  control_plane:
    description: Renew the control-plane nodes one at a time.
    uses: ./parts/each-node.yaml
    pass: [settings, node_timeout, steps.plan.outputs.under_way]
    with:
      nodes: ${{ steps.plan.outputs.masters }}
      drain: false
      action: ./kubeadm/parts/renew-node.yaml
      action.validity: ${{ inputs.validity }}
  after_control_plane:
    uses: core/hook
    with:
      name: after_control_plane
      context:
        masters: &masters ${{ steps.control_plane.outputs.done }}
  drained_kubelets:
    description: Give new certificates to the kubelets that do not renew their own, with the autoscaler paused.
    if: *drains
    sequence:
      pause_autoscaler: { uses: kube/pause-autoscaler }
      nodes:
        uses: ./parts/each-node.yaml
        pass: [settings, node_timeout]
        with:
          nodes: ${{ (steps.kubelets.outputs?.masters ?? []) + (steps.kubelets.outputs?.workers ?? []) }}
          under_way: ${{ steps.kubelets.outputs?.under_way ?? [] }}
          action: ./kubeadm/parts/renew-kubelet.yaml
          action.validity: ${{ inputs.validity }}
          action.signer: ${{ steps.plan.outputs.signer }}
  kubeconfig: { uses: kubeadm/save-kubeconfig, pass: *destination }

  # 4. Verify.
  tidy: { uses: ./parts/tidy.yaml }
  left: { uses: kube/left-out, pass: [except] }  # a node may have been skipped since the plan
  verify:
    uses: ./parts/verify-cluster.yaml
    pass: [settings, steps.baseline, steps.left.outputs]
    with:
      left_out: ${{ steps.left.outputs.except }}
      nodes: ${{ steps.plan.outputs.nodes + steps.revive.outputs.rescued.filter(|name| !(name in steps.plan.outputs.nodes)) }}
  finish: { uses: kubeadm/finish-renewal, pass: [steps.left.outputs], with: *timeout }
  after_upgrade:
    uses: core/hook
    with:
      name: after_upgrade
      context: { masters: *masters, agents: *agents, left_outdated: "${{ steps.left.outputs.except }}" }
  forget_baseline: { description: Forget what ran before., uses: kube/forget, with: { key: renewal-baseline } }

outputs:
  kubeconfig: ${{ steps.kubeconfig.outputs.kubeconfig }}
  expires: ${{ steps.finish.outputs.expires }}
