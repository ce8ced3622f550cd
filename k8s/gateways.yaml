# Gateways serve players, and hold no shard and no vote. Their label differs from the world's,
# so the world's Services and budget do not select them.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: throng-gateway
  labels: {app.kubernetes.io/name: throng-gateway}
spec:
  # The autoscaler sets replicas. A number here would undo its work at every apply.
  minReadySeconds: 2
  strategy:
    rollingUpdate: {maxSurge: 25%, maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: throng-gateway}
  template:
    metadata:
      labels: {app.kubernetes.io/name: throng-gateway}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "7470"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Longer than preStop and THRONG_DRAIN_TIMEOUT together.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: throng-gateway}
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: throng-gateway}
      containers:
        - name: gateway
          image: throng-node
          env:
            - name: THRONG_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: THRONG_ADVERTISE
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - {name: THRONG_LISTEN, value: ":7470"}
            - {name: THRONG_CLUSTER_LISTEN, value: "0.0.0.0:7471"}
            - {name: THRONG_JOIN, value: throng-peers}
            - {name: THRONG_ROLE, value: gateway}
            - {name: THRONG_SECRET_FILE, value: /etc/throng/secret/secret}
            - {name: THRONG_DRAIN_TIMEOUT, value: 10s}
            # Four fifths of the memory limit. Change both together.
            - {name: GOMEMLIMIT, value: 820MiB}
          resources:
            # The autoscaler's target is a share of this CPU request.
            requests: {cpu: 250m, memory: 1Gi}
            limits: {memory: 1Gi}
          ports:
            - {name: api, containerPort: 7470}
            - {name: webtransport, containerPort: 7470, protocol: UDP}
            - {name: gossip-tcp, containerPort: 7471}
            - {name: gossip-udp, containerPort: 7471, protocol: UDP}
            - {name: actors, containerPort: 7472}
            - {name: raft, containerPort: 7473}
          startupProbe:
            httpGet: {path: /healthz, port: api}
            periodSeconds: 1
            timeoutSeconds: 3
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: api}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          # The threshold outlasts an election, so that losing the leader does not empty the players' Service.
          readinessProbe:
            httpGet: {path: /readyz, port: api}
            periodSeconds: 2
            timeoutSeconds: 3
            failureThreshold: 4
          # The pod leaves the Service before it ends its subscriptions, so its players reconnect to another.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: secret, mountPath: /etc/throng/secret, readOnly: true}
      volumes:
        - name: secret
          secret: {secretName: throng-secret, defaultMode: 0440}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: throng-gateway
  labels: {app.kubernetes.io/name: throng-gateway}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: throng-gateway}
  # With two, the players of one that stops have another to go to.
  minReplicas: 2
  maxReplicas: 8
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
  behavior:
    # A new gateway gets only new connections, so the load evens out slowly.
    scaleUp:
      policies: [{type: Pods, value: 2, periodSeconds: 60}]
    # Every player of a gateway that stops needs a full frame from another, so they stop one at a time.
    scaleDown:
      stabilizationWindowSeconds: 300
      policies: [{type: Pods, value: 1, periodSeconds: 60}]
---
# For players, and other subscribers.
apiVersion: v1
kind: Service
metadata:
  name: throng-gateway
  labels: {app.kubernetes.io/name: throng-gateway}
spec:
  type: ClusterIP
  selector: {app.kubernetes.io/name: throng-gateway}
  ports:
    - {name: api, port: 7470, targetPort: api}
    - {name: webtransport, port: 7470, targetPort: webtransport, protocol: UDP}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: throng-gateway
  labels: {app.kubernetes.io/name: throng-gateway}
spec:
  maxUnavailable: 1
  # A gateway that is not ready must not hold up the drain of its host.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: throng-gateway}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: throng-gateway
  labels: {app.kubernetes.io/name: throng-gateway}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: throng-gateway}
  policyTypes: [Ingress, Egress]
  # The rules are those of network-policy.yaml.
  ingress:
    - from: &nodes
        - podSelector:
            matchLabels: {app.kubernetes.io/name: throng}
        - podSelector:
            matchLabels: {app.kubernetes.io/name: throng-gateway}
    - from:
        - podSelector: {}
        - namespaceSelector:
            matchLabels: {throng-client: "true"}
      ports:
        - {port: 7470}
        - {port: 7470, protocol: UDP}
  egress:
    - to: *nodes
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
