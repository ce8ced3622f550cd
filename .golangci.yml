version: "2"
run:
  allow-parallel-runners: true
linters:
  default: standard
  enable: [copyloopvar, depguard, errorlint, misspell, nolintlint, revive, unconvert]
  settings:
    nolintlint: {require-explanation: true, require-specific: true}
    # Imports point down the table in docs/architecture.md. An internal package that a layer
    # may import is a leaf of that layer or of one below it.
    depguard:
      rules:
        ecs:
          files: ["${base-path}/ecs/**", "${base-path}/internal/layout/**", "!$test"]
          allow:
            - $gostd
            - github.com/throng-sim/throng/internal/ecshost/hook
            - github.com/throng-sim/throng/internal/layout
        signals:
          files: ["${base-path}/signals/**", "${base-path}/internal/post/**", "!$test"]
          allow:
            - $gostd
            - github.com/throng-sim/throng/ecs
            - github.com/throng-sim/throng/internal/ecshost
            - github.com/throng-sim/throng/internal/flatmap
            - github.com/throng-sim/throng/internal/layout
            - github.com/throng-sim/throng/internal/post
            - github.com/throng-sim/throng/internal/suggest
        shard:
          files: ["${base-path}/shard/**", "${base-path}/internal/engine/**", "${base-path}/internal/nearby/**", "!$test"]
          allow:
            - $gostd
            - github.com/cespare/xxhash/v2
            - google.golang.org/protobuf
            - github.com/throng-sim/throng/ecs
            - github.com/throng-sim/throng/internal/ecshost
            - github.com/throng-sim/throng/internal/engine
            - github.com/throng-sim/throng/internal/flatmap
            - github.com/throng-sim/throng/internal/headroom
            - github.com/throng-sim/throng/internal/layout
            - github.com/throng-sim/throng/internal/nearby
            - github.com/throng-sim/throng/internal/partition
            - github.com/throng-sim/throng/internal/post
            - github.com/throng-sim/throng/internal/scenario
            - github.com/throng-sim/throng/internal/strips
            - github.com/throng-sim/throng/internal/suggest
            - github.com/throng-sim/throng/proto
            - github.com/throng-sim/throng/shard
            - github.com/throng-sim/throng/signals
        replication:
          files: ["${base-path}/replication/**", "!${base-path}/replication/internal/viewbench/**", "!$test"]
          deny:
            - {pkg: github.com/throng-sim/throng$, desc: it is above replication}
            - {pkg: github.com/throng-sim/throng/gameplay, desc: it is above replication}
            - {pkg: github.com/throng-sim/throng/internal/node, desc: use the interfaces of internal/engine}
            - {pkg: github.com/throng-sim/throng/sims, desc: it is above replication}
        clients:
          files: ["${base-path}/replication/client/**", "${base-path}/replication/internal/codec/**", "!$test"]
          deny:
            - {pkg: github.com/asynkron/protoactor-go, desc: clients import no actor code}
            - {pkg: github.com/throng-sim/throng/replication$, desc: clients import no actor code}
        gameplay:
          files: ["${base-path}/gameplay/**", "!$test"]
          deny:
            - {pkg: github.com/throng-sim/throng$, desc: "import shard, which does not link the server"}
            - {pkg: github.com/throng-sim/throng/internal, desc: gameplay uses the public API only}
            - {pkg: github.com/throng-sim/throng/sims, desc: it is above gameplay}
        internal:
          files: ["${base-path}/internal/**", "!${base-path}/internal/*/testdata/**", "!${base-path}/internal/clustersim/**", "!$test"]
          deny:
            - {pkg: github.com/throng-sim/throng$, desc: it is above the node}
            - {pkg: github.com/throng-sim/throng/sims, desc: the engine knows no simulation}
        simulations:
          files: ["${base-path}/sims/**", "${base-path}/examples/**", "!$test"]
          deny:
            - {pkg: github.com/throng-sim/throng/internal, desc: simulations use the public API only}
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
