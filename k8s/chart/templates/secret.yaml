{{- with .Values.secret.value -}}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "throng.secretName" $ | quote }}
  labels: {app.kubernetes.io/name: {{ quote $.Release.Name }}}
data:
  secret: {{ b64enc . | quote }}
{{- end }}
