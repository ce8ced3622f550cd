# A pod to run the coordinator in. The image has no shell, so a tiny paused world keeps it alive.
apiVersion: v1
kind: Pod
metadata:
  name: client
spec:
  enableServiceLinks: false
  terminationGracePeriodSeconds: 1
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: client
      image: throng-node
      args: [--scenario=drift, --set=params.entities=1, --paused]
      env:
        - {name: THRONG_SECRET_FILE, value: /secret/secret}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: secret, mountPath: /secret, readOnly: true}
  volumes:
    - name: secret
      secret: {secretName: throng-secret}
