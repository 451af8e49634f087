# What `replank fleet run` needs in a management cluster. See docs/fleet-jobs.md.
#
# Keep the namespace for this alone: whoever may start a pod in it can read its clusters' credentials.
apiVersion: v1
kind: Namespace
metadata:
  name: replank-fleet
  labels: { pod-security.kubernetes.io/enforce: restricted }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: operator, namespace: replank-fleet }
rules:
  # To start, stop and replace each cluster's Job.
  - { apiGroups: [batch], resources: [jobs], verbs: [create, get, patch, delete] }
  # For its journal. replank never deletes a volume.
  - { apiGroups: [""], resources: [persistentvolumeclaims], verbs: [create, get] }
  # For its credentials, and then its result. `patch` is only there to be passed on to the Job.
  - { apiGroups: [""], resources: [secrets], verbs: [create, get, list, patch, delete] }
  # To give each Job an account that reaches its own Secret and nothing else.
  - { apiGroups: [""], resources: [serviceaccounts], verbs: [create] }
  - { apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: [create] }
  # To say how far a run is, or why its pod does not start.
  - { apiGroups: [""], resources: [pods, events], verbs: [list] }
  - { apiGroups: [""], resources: [pods/log], verbs: [get] }
  # To tell the management cluster from the fleet's own, by the UID of this namespace.
  - { apiGroups: [""], resources: [namespaces], verbs: [get] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: operator, namespace: replank-fleet }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: operator }
subjects:
  - { apiGroup: rbac.authorization.k8s.io, kind: Group, name: replank-operators }   # EDIT
