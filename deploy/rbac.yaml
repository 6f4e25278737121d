# The minimal permissions that `xpflow run --executor kubernetes` needs, in one namespace:
#   kubectl apply -n NAMESPACE -f deploy/rbac.yaml
# Bind the role to yourself instead of the service account to run from a laptop. Workers need no permissions.
apiVersion: v1
kind: ServiceAccount
metadata: {name: xpflow}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: xpflow}
rules:
  - {apiGroups: [batch], resources: [jobs], verbs: [create, get, list, delete]}
  - {apiGroups: [""], resources: [secrets], verbs: [create, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  # Events explain why a pod is pending. A worker's log contains its port.
  - {apiGroups: [""], resources: [events], verbs: [list]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  # Only from outside the cluster.
  - {apiGroups: [""], resources: [pods/proxy], verbs: [get, create, update, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: xpflow}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: xpflow}
subjects: [{kind: ServiceAccount, name: xpflow}]
