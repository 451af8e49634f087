# What `replank upgrade` needs in Kubernetes, without addon migrations. See docs/aks-engine.md.
apiVersion: v1
kind: Namespace
metadata:
  name: replank
  labels: { pod-security.kubernetes.io/enforce: restricted }
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: replank, namespace: replank }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: replank }
rules:
  # To cordon, taint and label nodes, and to remove those whose VM is gone.
  - { apiGroups: [""], resources: [nodes], verbs: [get, list, patch, delete] }
  # To ask each etcd member and API server for its health. This reaches the kubelets' API too.
  - { apiGroups: [""], resources: [nodes/proxy], verbs: [get] }
  # To drain, by eviction alone. The patch takes a label off a pod, so that its successor starts first.
  - { apiGroups: [""], resources: [pods], verbs: [list, watch, patch] }
  - { apiGroups: [""], resources: [pods/eviction], verbs: [create] }
  - { apiGroups: [apps], resources: [replicasets], verbs: [get] }
  # To see what a drain would do to each workload, and what would stop it.
  - { apiGroups: [apps], resources: [daemonsets, deployments, statefulsets], verbs: [list, watch] }
  - { apiGroups: [batch], resources: [jobs], verbs: [list, watch] }
  - { apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch] }
  - { apiGroups: [""], resources: [namespaces, persistentvolumeclaims, persistentvolumes, services], verbs: [list, watch] }
  - { apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [list, watch] }
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [list, watch]
  # To tell this cluster from another, by the UID of that namespace.
  - { apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get] }
  # To foresee which successors a quota would refuse.
  - { apiGroups: [""], resources: [resourcequotas], verbs: [list] }
  # To verify that what was ready is ready again.
  - { apiGroups: [""], resources: [replicationcontrollers], verbs: [list] }
  # To find uses of the API versions that 1.34 drops. For another target, a warning names each kind to list here.
  - { nonResourceURLs: [/metrics], verbs: [get] }
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: replank, namespace: kube-system }
rules:
  # The lock. Kubernetes cannot limit `create` to a name.
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create] }
  - { apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [replank-lock], verbs: [get, update] }
  # What has to outlive the journal.
  - { apiGroups: [""], resources: [configmaps], verbs: [create] }
  - { apiGroups: [""], resources: [configmaps], resourceNames: [replank], verbs: [get, patch] }
  # The lock of clusters from before Leases, and the CA that the apimodel's is compared with.
  - { apiGroups: [""], resources: [configmaps], resourceNames: [replank-lock, extension-apiserver-authentication], verbs: [get] }
  # To see that someone would replace what a drain evicts. Old clusters keep that record in Endpoints.
  - { apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [kube-controller-manager, kube-scheduler], verbs: [get] }
  - { apiGroups: [""], resources: [endpoints], resourceNames: [kube-controller-manager, kube-scheduler], verbs: [get] }
  # To pause the autoscaler. One under another name or namespace, which the plan names, needs the same there.
  - { apiGroups: [apps], resources: [deployments], resourceNames: [cluster-autoscaler], verbs: [get, patch] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: replank, namespace: kube-node-lease }
rules:
  # To see that a kubelet is alive.
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: replank }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: replank }
subjects: [{ kind: ServiceAccount, name: replank, namespace: replank }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: replank, namespace: kube-system }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: replank }
subjects: [{ kind: ServiceAccount, name: replank, namespace: replank }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: replank, namespace: kube-node-lease }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: replank }
subjects: [{ kind: ServiceAccount, name: replank, namespace: replank }]
