{{- if .Values.networkPolicy.enabled }}
{{- $names := list .Release.Name }}
{{- if .Values.gateways.enabled }}
{{- $names = append $names (print .Release.Name "-gateway") }}
{{- end }}
{{- $nodes := list }}
{{- range $names }}
{{- $nodes = append $nodes (dict "podSelector" (dict "matchLabels" (dict "app.kubernetes.io/name" .))) }}
{{- end }}
{{- range $names }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ quote . }}
  labels: {app.kubernetes.io/name: {{ quote . }}}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: {{ quote . }}}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: {{ toJson $nodes }}
    - from:
        - podSelector: {}
        - namespaceSelector:
            matchLabels: {throng-client: "true"}
      ports:
        - {port: 7470}
        - {port: 7470, protocol: UDP}
    {{- range $.Values.networkPolicy.extraIngress }}
    - {{ toJson . }}
    {{- end }}
  egress:
    - to: {{ toJson $nodes }}
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
    {{- range $.Values.networkPolicy.extraEgress }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
{{- end }}
