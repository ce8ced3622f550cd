{{- if .Values.gateways.enabled }}
{{- $name := print .Release.Name "-gateway" }}
{{- $gateways := .Values.gateways }}
{{- $autoscaler := $gateways.autoscaler }}
{{- $pod := dict "root" . "name" $name "values" $gateways "env" (list
  (dict "name" "THRONG_ROLE" "value" "gateway")
  (dict "name" "THRONG_SECRET_FILE" "value" "/etc/throng/secret/secret")
  (dict "name" "THRONG_DRAIN_TIMEOUT" "value" "10s")) -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {app.kubernetes.io/name: {{ $name }}}
spec:
  {{- if not $autoscaler.enabled }}
  replicas: {{ int $gateways.replicas }}
  {{- end }}
  minReadySeconds: 2
  strategy:
    rollingUpdate: {maxSurge: 25%, maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: {{ $name }}}
  template:
    metadata:
      {{- include "throng.podMetadata" $pod | nindent 6 }}
    spec:
      {{- include "throng.podSettings" $pod | nindent 6 }}
      terminationGracePeriodSeconds: {{ add $gateways.preStopSeconds 25 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: gateway
          {{- include "throng.container" $pod | nindent 10 }}
          lifecycle:
            preStop:
              sleep: {seconds: {{ int $gateways.preStopSeconds }}}
          volumeMounts:
            - {name: secret, mountPath: /etc/throng/secret, readOnly: true}
            {{- range $gateways.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: secret
          secret: {secretName: {{ include "throng.secretName" . | quote }}, defaultMode: 0440}
        {{- range $gateways.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
{{- if $autoscaler.enabled }}
{{- if gt (int $autoscaler.minReplicas) (int $autoscaler.maxReplicas) }}
{{- fail "gateways.autoscaler.minReplicas is above maxReplicas" }}
{{- end }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ $name }}
  labels: {app.kubernetes.io/name: {{ $name }}}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $name }}}
  minReplicas: {{ int $autoscaler.minReplicas }}
  maxReplicas: {{ int $autoscaler.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ int $autoscaler.cpuUtilization }}}
    {{- with int $autoscaler.subscribersPerGateway }}
    - type: Pods
      pods:
        metric: {name: throng_subscribers}
        target: {type: AverageValue, averageValue: {{ quote . }}}
    {{- end }}
  behavior: {{ toJson $autoscaler.behavior }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {app.kubernetes.io/name: {{ $name }}}
  {{- with $gateways.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ $gateways.service.type }}
  selector: {app.kubernetes.io/name: {{ $name }}}
  ports:
    - {name: api, port: 7470, targetPort: api}
    - {name: webtransport, port: 7470, targetPort: webtransport, protocol: UDP}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  labels: {app.kubernetes.io/name: {{ $name }}}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: {{ $name }}}
{{- end }}
