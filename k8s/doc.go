// Package k8s holds the Kubernetes manifests, the Helm chart, the alerts, the dashboard and their tests. It has no code to import.
package k8s
