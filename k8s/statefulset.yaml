apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: throng
  labels: {app.kubernetes.io/name: throng}
spec:
  replicas: 3
  serviceName: throng-peers
  # No node is ready without a majority, so they must start together. An update then does not wait for a
  # lower pod that is down, so release the pods one at a time, as docs/kubernetes.md shows.
  podManagementPolicy: Parallel
  minReadySeconds: 2
  selector:
    matchLabels: {app.kubernetes.io/name: throng}
  template:
    metadata:
      labels: {app.kubernetes.io/name: throng}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "7470"
    spec:
      automountServiceAccountToken: false
      # Service links would add variables named THRONG_*, which is where the node looks for flags.
      enableServiceLinks: false
      # Longer than THRONG_DRAIN_TIMEOUT.
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      # In production make the first DoNotSchedule: two nodes on one host fail together.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: throng}
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: throng}
      containers:
        - name: node
          image: throng-node
          env:
            - name: THRONG_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: THRONG_ADVERTISE
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - {name: THRONG_LISTEN, value: ":7470"}
            - {name: THRONG_CLUSTER_LISTEN, value: "0.0.0.0:7471"}
            - {name: THRONG_JOIN, value: throng-peers}
            # How many nodes found the cluster. It stays as it is when you scale.
            - {name: THRONG_EXPECT, value: "3"}
            - {name: THRONG_DATA_DIR, value: /data/world}
            - {name: THRONG_SCENARIO, value: /etc/throng/scenario/scenario.yaml}
            - {name: THRONG_SECRET_FILE, value: /etc/throng/secret/secret}
            # A build with another schema takes the world over once it runs on half of the pods.
            - {name: THRONG_MIGRATE, value: "true"}
            - {name: THRONG_DRAIN_TIMEOUT, value: 50s}
            # Four fifths of the memory limit. Change both together.
            - {name: GOMEMLIMIT, value: 820MiB}
          resources:
            # No CPU limit: a throttled node holds up every tick of the world.
            requests: {cpu: 250m, memory: 1Gi}
            limits: {memory: 1Gi}
          ports:
            - {name: api, containerPort: 7470}
            - {name: gossip-tcp, containerPort: 7471}
            - {name: gossip-udp, containerPort: 7471, protocol: UDP}
            - {name: actors, containerPort: 7472}
            - {name: raft, containerPort: 7473}
          startupProbe:
            httpGet: {path: /healthz, port: api}
            periodSeconds: 1
            timeoutSeconds: 3
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: api}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          # The threshold outlasts an election, so that losing the leader does not empty the client Service.
          readinessProbe:
            httpGet: {path: /readyz, port: api}
            periodSeconds: 2
            timeoutSeconds: 3
            failureThreshold: 4
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: scenario, mountPath: /etc/throng/scenario, readOnly: true}
            - {name: secret, mountPath: /etc/throng/secret, readOnly: true}
      volumes:
        - name: scenario
          configMap: {name: throng-scenario}
        - name: secret
          secret: {secretName: throng-secret, defaultMode: 0440}
  volumeClaimTemplates:
    - metadata:
        name: data
        labels: {app.kubernetes.io/name: throng}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 5Gi}
