# Values that differ from the chart's defaults wherever they can.
image: {repository: studio/arena, tag: "7", pullPolicy: Always, pullSecrets: [pull]}
scenario: "simulation: arena\n"
scenarioFiles: {map.txt: "#.#\n"}
secret: {name: keys, value: not-a-real-secret}
probeScheme: HTTPS
world:
  replicas: 5
  resources: {limits: {memory: 2.5Gi}}
  storage: {size: 20Gi, className: ssd}
  spreadOverHosts: DoNotSchedule
  nodeSelector: {pool: world}
  tolerations: [{key: world, operator: Exists}]
  podAnnotations: {prometheus.io/scrape: "false"}
  extraArgs: [--checkpoint-every=30s]
  extraEnv: [{name: THRONG_MIGRATE, value: "false"}]
  extraEnvFrom: [{secretRef: {name: s3}}]
  extraVolumes: [{name: assets, emptyDir: {}}]
  extraVolumeMounts: [{name: assets, mountPath: /assets}]
gateways:
  autoscaler: {maxReplicas: 30, subscribersPerGateway: 2000}
  service: {type: LoadBalancer, annotations: {tier: edge}}
  preStopSeconds: 40
  extraEnv: [{name: GOMEMLIMIT, value: 700MiB}]
  extraVolumes: [{name: assets, emptyDir: {}}]
  extraVolumeMounts: [{name: assets, mountPath: /assets}]
networkPolicy:
  extraEgress: [{ports: [{port: 443}]}]
  extraIngress: [{ports: [{port: 7470}]}]
