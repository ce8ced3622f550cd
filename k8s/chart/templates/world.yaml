{{- $name := .Release.Name }}
{{- $world := .Values.world }}
{{- $expect := $world.expect | default (min 3 (max 1 $world.replicas)) | int }}
{{- $files := merge (dict "scenario.yaml" .Values.scenario) .Values.scenarioFiles }}
{{- $pod := dict "root" . "name" $name "values" $world "env" (list
  (dict "name" "THRONG_EXPECT" "value" (toString $expect))
  (dict "name" "THRONG_DATA_DIR" "value" "/data/world")
  (dict "name" "THRONG_SCENARIO" "value" "/etc/throng/scenario/scenario.yaml")
  (dict "name" "THRONG_SECRET_FILE" "value" "/etc/throng/secret/secret")
  (dict "name" "THRONG_MIGRATE" "value" "true")
  (dict "name" "THRONG_DRAIN_TIMEOUT" "value" "50s")) -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ quote $name }}
  labels: {app.kubernetes.io/name: {{ quote $name }}}
spec:
  replicas: {{ int $world.replicas }}
  serviceName: {{ $name }}-peers
  podManagementPolicy: Parallel
  minReadySeconds: 2
  selector:
    matchLabels: {app.kubernetes.io/name: {{ quote $name }}}
  template:
    metadata:
      {{- include "throng.podMetadata" $pod | nindent 6 }}
    spec:
      {{- include "throng.podSettings" $pod | nindent 6 }}
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: node
          {{- include "throng.container" $pod | nindent 10 }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: scenario, mountPath: /etc/throng/scenario, readOnly: true}
            - {name: secret, mountPath: /etc/throng/secret, readOnly: true}
            {{- range $world.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: scenario
          configMap: {name: {{ $name }}-scenario}
        - name: secret
          secret: {secretName: {{ include "throng.secretName" . | quote }}, defaultMode: 0440}
        {{- range $world.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
  volumeClaimTemplates:
    - metadata:
        name: data
        labels: {app.kubernetes.io/name: {{ quote $name }}}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $world.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote $world.storage.size }}}
---
# Its name has no hash of the text. Helm would delete the old one while a partition still holds pods to it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-scenario
data: {{ toJson $files }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-peers
  labels: {app.kubernetes.io/name: {{ quote $name }}}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: {{ quote $name }}}
  ports:
    - {name: gossip-tcp, port: 7471}
    - {name: gossip-udp, port: 7471, protocol: UDP}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ quote $name }}
  labels: {app.kubernetes.io/name: {{ quote $name }}}
spec:
  selector: {app.kubernetes.io/name: {{ quote $name }}}
  ports:
    - {name: api, port: 7470, targetPort: api}
    {{- if not .Values.gateways.enabled }}
    - {name: webtransport, port: 7470, targetPort: webtransport, protocol: UDP}
    {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ quote $name }}
  labels: {app.kubernetes.io/name: {{ quote $name }}}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: {{ quote $name }}}
