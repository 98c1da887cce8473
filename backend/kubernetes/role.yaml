# What fleetkit needs in its namespace. Bind it to the host's service account.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fleetkit
rules:
  - apiGroups: [""] # Compute; patch is only for attaching and detaching
    resources: [pods]
    verbs: [create, get, list, watch, patch, delete]
  - apiGroups: [""] # Compute's identity; a Role grants only its own namespace
    resources: [namespaces]
    verbs: [get]
  - apiGroups: [apps] # Resources; add the other kinds that you scale
    resources: [deployments/scale, statefulsets/scale]
    verbs: [get, patch]
