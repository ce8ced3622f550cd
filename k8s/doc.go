// Package k8s holds the Kubernetes manifests and their test. It has no code to import.
package k8s
