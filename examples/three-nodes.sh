#!/usr/bin/env bash
# Runs a cluster of three nodes on this machine until Ctrl-C, in a temporary folder.
# Arguments go to every node, as in: examples/three-nodes.sh --scenario phold
set -euo pipefail
dir=$(mktemp -d)
nodes=()
trap 'kill "${nodes[@]}" 2>/dev/null || true; wait; rm -rf "$dir"' EXIT

go build -C "$(dirname "$0")/.." -o "$dir/throng-node" ./cmd/node
for n in 0 1 2; do
	"$dir/throng-node" --name "n$((n + 1))" --data-dir "$dir/n$((n + 1))" --listen "127.0.0.1:747$n" \
		--cluster-listen "127.0.0.1:75${n}0" --join 127.0.0.1:7500,127.0.0.1:7510,127.0.0.1:7520 --expect 3 "$@" &
	nodes+=($!)
	echo "n$((n + 1)) is process $!, at http://127.0.0.1:747$n/" >&2
done
wait
