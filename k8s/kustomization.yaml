# Three nodes that run one world, and gateways for its players. Make the Secret first, as docs/kubernetes.md shows, then:
#
#   kubectl apply -k k8s
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - statefulset.yaml
  - services.yaml
  - disruption-budget.yaml
  - network-policy.yaml
  - gateways.yaml

configMapGenerator:
  # List here too the files that the scenario names.
  - name: throng-scenario
    files: [scenario.yaml]

images:
  # Add newName to pull it from your registry.
  - name: throng-node
    newTag: dev
