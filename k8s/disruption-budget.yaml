# The world survives the loss of one node at a time.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: throng
  labels: {app.kubernetes.io/name: throng}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: throng}
