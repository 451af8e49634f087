description: Make the test's workloads. Each serves one file, which holds its own kind and the namespace's UID.

inputs:
  workloads: { group: ./inputs.yaml }

sequence:
  nodes: { uses: kube/list, with: { kind: Node } }
  cluster:
    uses: core/script
    with:
      args:
        nodes: ${{ steps.nodes.outputs.items }}
        namespace: ${{ inputs.namespace }}
      source: |
        let kubelets = args.nodes.map(|node| version(node.status.nodeInfo.kubeletVersion));
        let is_stable = args.nodes.all(|node| "kubernetes.io/os" in node.metadata.labels);
        let linux = if is_stable { #{ "kubernetes.io/os": "linux" } } else { #{ "beta.kubernetes.io/os": "linux" } };
        // No kubelet is newer than an API server.
        let policy = if kubelets.some(|kubelet| kubelet.minor >= 21) { "policy/v1" } else { "policy/v1beta1" };
        // The namespace remembers where its workloads began, for a run that goes on without the journal.
        let first = kube::get("Namespace", args.namespace)?.metadata?.get("annotations")?.get("replank/first-kubelets");
        first = first ?? to_json(#{ versions: kubelets.map(|it| `${it}`) });
        #{ first_kubelets: first, linux: linux, policy: policy }
  namespace:
    uses: kube/apply
    with:
      objects:
        apiVersion: v1
        kind: Namespace
        metadata:
          name: ${{ inputs.namespace }}
          labels:
            replank/upgrade-test: "true"
            pod-security.kubernetes.io/enforce: baseline
          annotations:
            replank/first-kubelets: ${{ steps.cluster.outputs.value.first_kubelets }}
  made:
    uses: kube/get
    with:
      kind: Namespace
      name: ${{ inputs.namespace }}
  workloads:
    uses: kube/apply
    pass: [namespace]
    with:
      objects:
        - apiVersion: v1
          kind: ConfigMap
          metadata: { name: page }
          data:
            index.html: config map ${{ steps.made.outputs.object.metadata.uid }}
            for-the-volume: volume ${{ steps.made.outputs.object.metadata.uid }}
        - apiVersion: v1
          kind: Secret
          metadata: { name: page }
          stringData:
            index.html: secret ${{ steps.made.outputs.object.metadata.uid }}

        - apiVersion: apps/v1
          kind: Deployment
          metadata: { name: deployment }
          spec:
            replicas: 2
            selector: { matchLabels: &deployment { app: deployment } }
            template:
              metadata: { labels: *deployment }
              spec: &server
                nodeSelector: ${{ steps.cluster.outputs.value.linux }}
                automountServiceAccountToken: false
                securityContext: { runAsUser: 65534, fsGroup: 65534 }
                # httpd ignores the signal to stop, so it serves on while its traffic moves away.
                terminationGracePeriodSeconds: 10
                containers:
                  - name: httpd
                    image: ${{ inputs.image }}
                    command: [httpd, -f, -p, "8080", -h, /www]
                    readinessProbe: { tcpSocket: { port: 8080 }, periodSeconds: 2 }
                    resources: { requests: { cpu: 5m, memory: 16Mi } }
                    volumeMounts: [{ name: www, mountPath: /www }]
                volumes: [{ name: www, configMap: { name: page } }]
        - apiVersion: ${{ steps.cluster.outputs.value.policy }}
          kind: PodDisruptionBudget
          metadata: { name: deployment }
          spec: { minAvailable: 1, selector: { matchLabels: *deployment } }
        - <<: &service { apiVersion: v1, kind: Service }
          metadata: { name: deployment }
          spec: { selector: *deployment, ports: &ports [{ port: 80, targetPort: 8080 }] }

        - apiVersion: v1
          kind: ReplicationController
          metadata: { name: replication-controller }
          spec:
            replicas: 2
            template:
              metadata: { labels: &controller { app: replication-controller } }
              spec:
                <<: *server
                volumes: [{ name: www, secret: { secretName: page } }]
        - <<: *service
          metadata: { name: replication-controller }
          spec: { selector: *controller, ports: *ports }

        - apiVersion: apps/v1
          kind: DaemonSet
          metadata: { name: daemon-set }
          spec:
            selector: { matchLabels: &daemons { app: daemon-set } }
            template: { metadata: { labels: *daemons }, spec: *server }
        - <<: *service
          metadata: { name: daemon-set }
          spec: { selector: *daemons, ports: *ports }
  load_balancer:
    if: ${{ inputs.load_balancer }}
    sequence:
      service:
        uses: kube/apply
        pass: [namespace]
        with:
          objects:
            <<: *service
            metadata: { name: load-balancer }
            spec: { type: LoadBalancer, selector: *deployment, ports: *ports }
      address:
        uses: kube/wait
        pass: [namespace]
        with:
          kind: Service
          name: load-balancer
          field: status.loadBalancer.ingress.0.ip
          timeout: ${{ inputs.workload_timeout }}
    outputs:
      url: http://${{ steps.address.outputs.object.status.loadBalancer.ingress[0].ip }}/
  # A Job writes the data, once. A pod that wrote it as it started would hide its loss.
  volume:
    if: ${{ inputs.volume }}
    needs: [workloads]
    sequence:
      write:
        uses: kube/apply
        pass: [namespace]
        with:
          objects:
            - apiVersion: v1
              kind: PersistentVolumeClaim
              metadata: { name: data }
              spec:
                accessModes: [ReadWriteOnce]
                storageClassName: ${{ inputs.storage_class }}
                resources: { requests: { storage: 1Gi } }
            - apiVersion: batch/v1
              kind: Job
              metadata: { name: write }
              spec:
                template:
                  spec:
                    <<: *server
                    restartPolicy: Never
                    containers:
                      - name: cp
                        image: ${{ inputs.image }}
                        command: [cp, /page/for-the-volume, /www/index.html]
                        volumeMounts: [{ name: page, mountPath: /page }, { name: www, mountPath: /www }]
                    volumes:
                      - { name: page, configMap: { name: page } }
                      - &data { name: www, persistentVolumeClaim: { claimName: data } }
      bound:
        uses: kube/wait
        pass: [namespace]
        with:
          kind: PersistentVolumeClaim
          name: data
          field: status.phase
          equals: Bound
          timeout: ${{ inputs.workload_timeout }}
      written:
        uses: kube/wait
        pass: [namespace]
        with:
          kind: Job
          name: write
          condition: Complete
          timeout: ${{ inputs.workload_timeout }}
      serve:
        uses: kube/apply
        pass: [namespace]
        with:
          objects:
            - apiVersion: apps/v1
              kind: Deployment
              metadata: { name: volume }
              spec:
                selector: { matchLabels: &volume { app: volume } }
                strategy: { type: Recreate }
                template:
                  metadata: { labels: *volume }
                  spec:
                    <<: *server
                    volumes: [*data]
            - <<: *service
              metadata: { name: volume }
              spec: { selector: *volume, ports: *ports }

outputs:
  token: ${{ steps.made.outputs.object.metadata.uid }}
  url: ${{ steps.load_balancer.outputs?.url }}
  kubelets: ${{ parse_json(steps.cluster.outputs.value.first_kubelets).versions.map(|text| version(text)) }}
