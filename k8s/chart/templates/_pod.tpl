{{- define "throng.secretName" -}}
{{ .Values.secret.name | default (print .Release.Name "-secret") }}
{{- end }}

{{/* Four fifths of a memory limit, rounded up to a MiB. The schema allows only these units. */}}
{{- define "throng.goMemoryLimit" -}}
{{- $unit := regexFind "[A-Za-z]+$" . }}
{{- $bytes := mulf (trimSuffix $unit .) (get (dict "M" 1e6 "G" 1e9 "Mi" 1048576 "Gi" 1073741824) $unit) }}
{{- divf (mulf $bytes 0.8) 1048576 | ceil | int }}MiB
{{- end }}

{{/*
The next three are what the pods of the world and of the gateways share. Each takes a dict:
root is the chart's context, name the pods' label, and values either .Values.world or .Values.gateways.
*/}}
{{- define "throng.podMetadata" -}}
labels: {app.kubernetes.io/name: {{ quote .name }}}
annotations:
  {{- merge (dict) .values.podAnnotations (dict "prometheus.io/scrape" "true" "prometheus.io/port" "7470") | toYaml | nindent 2 }}
{{- end }}

{{- define "throng.podSettings" -}}
automountServiceAccountToken: false
enableServiceLinks: false
{{- with .root.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- with .values.nodeSelector }}
nodeSelector: {{ toJson . }}
{{- end }}
{{- with .values.tolerations }}
tolerations: {{ toJson . }}
{{- end }}
topologySpreadConstraints:
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: {{ .values.spreadOverHosts }}
    labelSelector:
      matchLabels: {app.kubernetes.io/name: {{ quote .name }}}
  - topologyKey: topology.kubernetes.io/zone
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {app.kubernetes.io/name: {{ quote .name }}}
{{- end }}

{{/* This one also takes env, the variables of its role. */}}
{{- define "throng.container" -}}
{{- $image := .root.Values.image -}}
image: {{ printf "%s:%s" $image.repository $image.tag | quote }}
{{- with $image.pullPolicy }}
imagePullPolicy: {{ . }}
{{- end }}
{{- with .values.extraArgs }}
args: {{ toJson . }}
{{- end }}
{{- $env := concat (include "throng.env" . | fromYamlArray) .env }}
{{- with dig "limits" "memory" "" .values.resources }}
{{- $env = append $env (dict "name" "GOMEMLIMIT" "value" (include "throng.goMemoryLimit" .)) }}
{{- end }}
{{- $replaced := dict }}
{{- range .values.extraEnv }}
{{- $_ := set $replaced .name true }}
{{- end }}
env:
  {{- range $env }}
  {{- if not (hasKey $replaced .name) }}
  - {{ toJson . }}
  {{- end }}
  {{- end }}
  {{- range .values.extraEnv }}
  - {{ toJson . }}
  {{- end }}
{{- with .values.extraEnvFrom }}
envFrom: {{ toJson . }}
{{- end }}
resources: {{ toJson .values.resources }}
ports:
  - {name: api, containerPort: 7470}
  {{- if or (ne .name .root.Release.Name) (not .root.Values.gateways.enabled) }}
  - {name: webtransport, containerPort: 7470, protocol: UDP}
  {{- end }}
  - {name: gossip-tcp, containerPort: 7471}
  - {name: gossip-udp, containerPort: 7471, protocol: UDP}
  - {name: actors, containerPort: 7472}
  - {name: raft, containerPort: 7473}
{{- $scheme := ternary ", scheme: HTTPS" "" (eq .root.Values.probeScheme "HTTPS") }}
startupProbe:
  httpGet: {path: /healthz, port: api{{ $scheme }}}
  periodSeconds: 1
  timeoutSeconds: 3
  failureThreshold: {{ int .values.startupSeconds }}
livenessProbe:
  httpGet: {path: /healthz, port: api{{ $scheme }}}
  periodSeconds: 10
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: api{{ $scheme }}}
  periodSeconds: 2
  timeoutSeconds: 3
  failureThreshold: 4
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "throng.env" -}}
- name: THRONG_NAME
  valueFrom: {fieldRef: {fieldPath: metadata.name}}
- name: THRONG_ADVERTISE
  valueFrom: {fieldRef: {fieldPath: status.podIP}}
- {name: THRONG_LISTEN, value: ":7470"}
- {name: THRONG_CLUSTER_LISTEN, value: "0.0.0.0:7471"}
- {name: THRONG_JOIN, value: {{ .root.Release.Name }}-peers}
{{- end }}
