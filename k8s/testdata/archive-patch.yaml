apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: throng
spec:
  template:
    spec:
      containers:
        - name: node
          env:
            - {name: THRONG_ARCHIVE, value: /archive/first}
          volumeMounts:
            - {name: archive, mountPath: /archive}
      volumes:
        - name: archive
          persistentVolumeClaim: {claimName: archive}
