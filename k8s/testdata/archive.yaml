# The test cluster has one host, so all pods can mount this.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: archive
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
