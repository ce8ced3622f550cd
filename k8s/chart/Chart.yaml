apiVersion: v2
name: throng
description: One Throng world, with gateways for its players.
type: application
version: 0.1.0
# The gateways' preStop hook is a sleep action.
kubeVersion: ">=1.30.0-0"
