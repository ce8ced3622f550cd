# Nodes find each other through this name. None is ready until they have, so it lists unready pods too.
apiVersion: v1
kind: Service
metadata:
  name: throng-peers
  labels: {app.kubernetes.io/name: throng}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: throng}
  ports:
    - {name: gossip-tcp, port: 7471}
    - {name: gossip-udp, port: 7471, protocol: UDP}
---
# The API of the world's nodes, for backends, the coordinator and the inspector. It serves players too.
# It has no UDP port for WebTransport: on an existing Service, a client-side apply would put that in the place of the TCP port.
apiVersion: v1
kind: Service
metadata:
  name: throng
  labels: {app.kubernetes.io/name: throng}
spec:
  selector: {app.kubernetes.io/name: throng}
  ports:
    - {name: api, port: 7470, targetPort: api}
