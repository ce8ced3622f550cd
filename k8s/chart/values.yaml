# Objects are named after the release. As the release "throng", the defaults give the Kustomize manifests.

image:
  repository: throng-node
  tag: dev
  pullPolicy: ""
  # Names of Secrets.
  pullSecrets: []

# The scenario's text: --set-file scenario=arena.yaml. Change a running world with coordinator scenario apply first.
scenario: |
  # Change a running world with coordinator scenario apply first: a node refuses a scenario that the world has never had.
  simulation: city
  seed: 1
# The text of the files that the scenario names, by file name.
scenarioFiles: {}

secret:
  # The default is RELEASE-secret. Its key is "secret".
  name: ""
  # With a value the chart makes that Secret. Without one, make it yourself.
  value: ""

# The scheme of the probes. Make it HTTPS if extraEnv sets THRONG_TLS_CERT.
probeScheme: HTTP

world:
  # Before you lower this, run coordinator remove for the pods that will go.
  replicas: 3
  # How many nodes found the cluster. The default is replicas, up to 3.
  expect: null
  resources:
    # No CPU limit: a throttled node holds up every tick of the world.
    requests: {cpu: 250m, memory: 1Gi}
    # GOMEMLIMIT is four fifths of this, unless extraEnv sets it.
    limits: {memory: 1Gi}
  # Kubernetes does not let an upgrade change these.
  storage:
    size: 5Gi
    className: ""
  # In production make it DoNotSchedule: two nodes on one host fail together.
  spreadOverHosts: ScheduleAnyway
  # The time that a pod may take to listen. A restore may need more.
  startupSeconds: 300
  nodeSelector: {}
  tolerations: []
  podAnnotations: {}
  extraArgs: []
  # A variable here replaces the chart's of the same name.
  extraEnv: []
  extraEnvFrom: []
  extraVolumes: []
  extraVolumeMounts: []

gateways:
  enabled: true
  # Used only without the autoscaler.
  replicas: 2
  autoscaler:
    enabled: true
    minReplicas: 2
    maxReplicas: 8
    # A percentage of the CPU request.
    cpuUtilization: 70
    # Above 0, it also keeps the mean of throng_subscribers to this. That needs an adapter for custom metrics.
    subscribersPerGateway: 0
    behavior:
      scaleUp:
        policies: [{type: Pods, value: 2, periodSeconds: 60}]
      scaleDown:
        stabilizationWindowSeconds: 300
        policies: [{type: Pods, value: 1, periodSeconds: 60}]
  service:
    type: ClusterIP
    annotations: {}
  # How long a gateway goes on serving once it is told to stop. Your load balancer must drop it in that time.
  preStopSeconds: 5
  resources:
    requests: {cpu: 250m, memory: 1Gi}
    limits: {memory: 1Gi}
  spreadOverHosts: ScheduleAnyway
  startupSeconds: 60
  nodeSelector: {}
  tolerations: []
  podAnnotations: {}
  extraArgs: []
  extraEnv: []
  extraEnvFrom: []
  extraVolumes: []
  extraVolumeMounts: []

networkPolicy:
  enabled: true
  # More rules for all pods, such as {ports: [{port: 443}]} to reach an archive in S3.
  extraEgress: []
  # Such as {ports: [{port: 7470}, {port: 7470, protocol: UDP}]} for a load balancer.
  extraIngress: []
