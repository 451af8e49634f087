description: See that every part of the test works.

inputs:
  namespace: { type: string }
  token: { type: string }
  url: { type: string, optional: true, description: The load balancer's. }
  volume: { type: bool }
  timeout: { type: duration }

steps:
  deployment_and_config_map:
    uses: ./read-back.yaml
    with:
      <<: &test
        namespace: ${{ inputs.namespace }}
        token: ${{ inputs.token }}
        timeout: ${{ inputs.timeout }}
      kind: Deployment
      name: deployment
      source: config map

  replication_controller_and_secret:
    uses: ./read-back.yaml
    with: { <<: *test, kind: ReplicationController, name: replication-controller, source: secret }

  daemon_set:
    uses: ./read-back.yaml
    with: { <<: *test, kind: DaemonSet, name: daemon-set, source: config map }

  volume:
    uses: ./read-back.yaml
    if: ${{ inputs.volume }}
    with: { <<: *test, kind: Deployment, name: volume, source: volume }

  load_balancer:
    if: ${{ inputs.url != () }}
    needs: [deployment_and_config_map]
    steps:
      page:
        uses: http/get
        timeout: 10s
        retry: { attempts: 24, delay: 5s }
        with:
          url: ${{ inputs.url ?? "" }}
      intact:
        uses: core/assert
        with:
          that: ${{ steps.page.outputs.body == "config map " + inputs.token }}
          message: something other than the test's service answers at ${{ inputs.url ?? "" }}

outputs:
  skipped: '${{ (if inputs.url == () { ["load_balancer"] } else { [] }) + (if inputs.volume { [] } else { ["volume"] }) }}'
