# An upgrade from inside the cluster. Edit what is marked EDIT, and apply one `part` at a time, as docs/aks-engine.md shows.
#
# A pod that drained its own node would stop its own run. So one Job replaces the masters from an agent,
# and then another replaces the agents from a master.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: ConfigMap
    metadata: { name: settings, namespace: replank, labels: { part: files } }
    data:
      profile.yaml: |
        connection:
          api_model: /data/cluster/apimodel.json
          kubeconfig: kubeconfig
          subscription_id: 00000000-0000-0000-0000-000000000000   # EDIT
          resource_group: prod                                    # EDIT
          client_id: 00000000-0000-0000-0000-000000000000         # EDIT
          client_secret: { file: /etc/azure/client-secret }
        inputs:
          version: 1.34.4                                         # EDIT
          # A migration may write any object, which rbac.yaml does not allow.
          skip_migrations: [calico, coredns, kube-dns, kube-proxy, legacy-metrics-server, tiller]
      kubeconfig: |
        current-context: here
        contexts: [{ name: here, context: { cluster: here, user: pod } }]
        clusters:
          - name: here
            cluster:
              server: https://10.0.0.1    # EDIT, if `kubectl -n default get service kubernetes` shows another
              certificate-authority: /var/run/secrets/kubernetes.io/serviceaccount/ca.crt
        users:
          - name: pod
            user:
              tokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token

  # For the apimodel, the templates and the journal. SQLite needs a disk, not a file share.
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: { name: work, namespace: replank, labels: { part: files } }
    spec:
      accessModes: [ReadWriteOnce]
      resources: { requests: { storage: 1Gi } }

  # Holds the volume for `kubectl cp`.
  - apiVersion: v1
    kind: Pod
    metadata: { name: files, namespace: replank, labels: { part: files } }
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 1
      nodeSelector: &on_an_agent { kubernetes.io/os: linux, kubernetes.azure.com/role: agent }
      securityContext: &user
        runAsNonRoot: true
        runAsUser: 65534
        runAsGroup: 65534
        fsGroup: 65534
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: files
          image: &image registry.example/replank:0.1.0            # EDIT
          command: [sleep, infinity]
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts: [{ name: work, mountPath: /data }]
      volumes:
        - &work { name: work, persistentVolumeClaim: { claimName: work } }

  - apiVersion: batch/v1
    kind: Job
    metadata: { name: masters, namespace: replank, labels: { part: masters } }
    spec:
      backoffLimit: 3
      # A pod that was killed or locked out is tried again, and resumes. Any other ending needs a person.
      podFailurePolicy: &retries
        rules:
          - { action: Ignore, onPodConditions: [{ type: DisruptionTarget, status: "True" }] }
          - { action: FailJob, onExitCodes: { operator: In, values: [1, 2, 3, 4] } }
      template:
        metadata: &kept
          annotations: { cluster-autoscaler.kubernetes.io/safe-to-evict: "false" }
        spec: &pod
          serviceAccountName: replank
          restartPolicy: Never
          nodeSelector: *on_an_agent
          # After SIGTERM, a master that is being rebuilt is finished first.
          terminationGracePeriodSeconds: 3600
          # The cluster's DNS servers are among the pods that get evicted.
          dnsPolicy: Default
          securityContext: *user
          containers:
            - &replank
              name: replank
              image: *image
              command: [replank, upgrade, --profile=/etc/replank/profile.yaml, --state-dir=/data/state]
              args: [--control-plane-only]
              securityContext: *confined
              resources: { requests: { cpu: 100m, memory: 256Mi } }
              volumeMounts:
                - { name: work, mountPath: /data }
                - { name: settings, mountPath: /etc/replank }
                - { name: azure, mountPath: /etc/azure }
                - { name: scratch, mountPath: /tmp }
          volumes:
            - *work
            - { name: settings, configMap: { name: settings } }
            - { name: azure, secret: { secretName: azure } }
            # The generator's copies of the cluster's keys never reach the node's disk.
            - { name: scratch, emptyDir: { medium: Memory } }

  - apiVersion: batch/v1
    kind: Job
    metadata: { name: agents, namespace: replank, labels: { part: agents } }
    spec:
      backoffLimit: 3
      podFailurePolicy: *retries
      template:
        metadata: *kept
        spec:
          <<: *pod
          nodeSelector: { kubernetes.azure.com/role: master }
          tolerations:
            - { key: node-role.kubernetes.io/master, operator: Exists, effect: NoSchedule }
            - { key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule }
          containers:
            - <<: *replank
              # With the pools named it takes no master, and refuses while one is outdated.
              args: ["--pools=web,web2"]                          # EDIT
