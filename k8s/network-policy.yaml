apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: throng
  labels: {app.kubernetes.io/name: throng}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: throng}
  policyTypes: [Ingress, Egress]
  ingress:
    # Gossip, actors and Raft are for the nodes alone, gateways included.
    - from: &nodes
        - podSelector:
            matchLabels: {app.kubernetes.io/name: throng}
        - podSelector:
            matchLabels: {app.kubernetes.io/name: throng-gateway}
    # The API is for this namespace, and for those with the label throng-client=true.
    - from:
        - podSelector: {}
        - namespaceSelector:
            matchLabels: {throng-client: "true"}
      ports:
        - {port: 7470}
        - {port: 7470, protocol: UDP}
  egress:
    - to: *nodes
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
