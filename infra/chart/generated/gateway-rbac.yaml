# Do not edit. To write it afresh: npx tsx infra/chart/source/write.ts
apiVersion: v1
kind: ServiceAccount
metadata:
  name: hallpass-gateway
  labels:
    app.kubernetes.io/managed-by: hallpass
  namespace: RELEASE_NAMESPACE
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hallpass-gateway
  labels:
    app.kubernetes.io/managed-by: hallpass
rules:
  - apiGroups:
      - authentication.k8s.io
    resources:
      - tokenreviews
    verbs:
      - create
  - apiGroups:
      - ""
    resources:
      - namespaces
      - nodes
      - pods
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - apps
    resources:
      - replicasets
    verbs:
      - get
  - apiGroups:
      - batch
    resources:
      - jobs
    verbs:
      - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hallpass-gateway
  labels:
    app.kubernetes.io/managed-by: hallpass
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: hallpass-gateway
subjects:
  - kind: ServiceAccount
    namespace: RELEASE_NAMESPACE
    name: hallpass-gateway
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hallpass-gateway
  labels:
    app.kubernetes.io/managed-by: hallpass
  namespace: RELEASE_NAMESPACE
rules:
  - apiGroups:
      - ""
    resources:
      - secrets
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - ""
    resources:
      - secrets
    resourceNames:
      - hallpass-gateway-serving
    verbs:
      - update
  - apiGroups:
      - ""
    resources:
      - configmaps
    resourceNames:
      - hallpass-gateway-ca
    verbs:
      - get
      - list
      - watch
      - update
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    verbs:
      - create
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    resourceNames:
      - hallpass-gateway
    verbs:
      - get
      - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hallpass-gateway
  labels:
    app.kubernetes.io/managed-by: hallpass
  namespace: RELEASE_NAMESPACE
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: hallpass-gateway
subjects:
  - kind: ServiceAccount
    namespace: RELEASE_NAMESPACE
    name: hallpass-gateway
---
apiVersion: v1
kind: Secret
metadata:
  name: hallpass-gateway-serving
  labels:
    app.kubernetes.io/managed-by: hallpass
  namespace: RELEASE_NAMESPACE
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: hallpass-gateway-ca
  labels:
    app.kubernetes.io/managed-by: hallpass
  namespace: RELEASE_NAMESPACE
