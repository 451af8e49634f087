inputs:
  workloads: { group: ./inputs.yaml }
  token: { type: string }
  url: { type: string, optional: true, description: The load balancer's. }

steps:
  deployment_and_config_map:
    <<: &read_back { uses: ./read-back.yaml, pass: [inputs] }
    with: { kind: Deployment, name: deployment, source: config map }
  replication_controller_and_secret:
    <<: *read_back
    with: { kind: ReplicationController, name: replication-controller, source: secret }
  daemon_set:
    <<: *read_back
    with: { kind: DaemonSet, name: daemon-set, source: config map }
  volume:
    <<: *read_back
    if: ${{ inputs.volume }}
    with: { kind: Deployment, name: volume, source: volume }
  load_balancer:
    if: ${{ inputs.url != () }}
    needs: [deployment_and_config_map]
    steps:
      page:
        uses: http/get
        timeout: 10s
        retry: { attempts: 24, delay: 5s }
        pass: [url]
      intact:
        uses: core/assert
        with:
          that: ${{ steps.page.outputs.body == "config map " + inputs.token }}
          message: something other than the test's service answers at ${{ inputs.url ?? "" }}

outputs:
  skipped: '${{ (if inputs.url == () { ["load_balancer"] } else { [] }) + (if inputs.volume { [] } else { ["volume"] }) }}'
