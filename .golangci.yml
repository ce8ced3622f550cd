version: "2"
run:
  allow-parallel-runners: true
linters:
  default: standard
  enable: [copyloopvar, depguard, errorlint, misspell, nolintlint, revive, unconvert]
  settings:
    nolintlint: {require-explanation: true, require-specific: true}
    # Imports point down the table in docs/architecture.md. Each rule names a layer's folders,
    # and the prefixes within the project that the layer may import.
    depguard:
      rules:
        base:
          files: ["${base-path}/internal/base/**", "${base-path}/internal/packed/**", "${base-path}/portable/**", "!$test"]
          list-mode: lax
          deny: &project [&itself {pkg: github.com/throng-sim/throng, desc: it is not below this layer}]
          allow: [github.com/throng-sim/throng/internal/base]
        ecs:
          files: ["${base-path}/ecs/**", "!$test"]
          allow:
            - $gostd
            - github.com/throng-sim/throng/internal/base
            - github.com/throng-sim/throng/internal/packed
            - github.com/throng-sim/throng/internal/step/ecsaccess
        contract:
          files: ["${base-path}/internal/scenario/**", "${base-path}/internal/contract/**", "${base-path}/internal/auth/**", "${base-path}/internal/checkpoint/**", "${base-path}/internal/host/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/throng-sim/throng/internal/base
            - github.com/throng-sim/throng/internal/packed
            - github.com/throng-sim/throng/internal/scenario
            - github.com/throng-sim/throng/internal/contract
            - github.com/throng-sim/throng/proto
            - github.com/throng-sim/throng/internal/host
        step:
          files: ["${base-path}/internal/step/**", "${base-path}/signals/**", "${base-path}/shard/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/throng-sim/throng/internal/base
            - github.com/throng-sim/throng/internal/packed
            - github.com/throng-sim/throng/internal/scenario
            - github.com/throng-sim/throng/internal/contract
            - github.com/throng-sim/throng/proto
            - github.com/throng-sim/throng/internal/step
            - github.com/throng-sim/throng/ecs
            - github.com/throng-sim/throng/signals
            - github.com/throng-sim/throng/shard
        cluster:
          files: ["${base-path}/internal/cluster/**", "!$test"]
          list-mode: lax
          deny: [*itself, {pkg: net, desc: the cluster decides without I/O}, {pkg: os, desc: the cluster decides without I/O}]
          allow:
            - github.com/throng-sim/throng/internal/base
            - github.com/throng-sim/throng/internal/packed
            - github.com/throng-sim/throng/internal/scenario
            - github.com/throng-sim/throng/internal/contract
            - github.com/throng-sim/throng/proto
            - github.com/throng-sim/throng/internal/checkpoint
            - github.com/throng-sim/throng/internal/cluster
        history:
          files: ["${base-path}/internal/history/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/throng-sim/throng/internal/node, desc: it is not below this layer}, {pkg: github.com/throng-sim/throng/internal/server, desc: it is not below this layer}, {pkg: github.com/throng-sim/throng/internal/cli, desc: it is not below this layer}]
        node:
          files: ["${base-path}/internal/node/**", "${base-path}/internal/server/**", "${base-path}/internal/cli/**", "!$test"]
          list-mode: lax
          deny: [*itself, {pkg: github.com/throng-sim/throng/internal/testing, desc: it is for tests}]
          allow: [github.com/throng-sim/throng/internal, github.com/throng-sim/throng/proto, github.com/throng-sim/throng/replication, github.com/throng-sim/throng/signals]
        replication:
          files: ["${base-path}/replication/**", "!${base-path}/replication/internal/viewbench/**", "!${base-path}/replication/internal/fake/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/throng-sim/throng/internal/base
            - github.com/throng-sim/throng/internal/packed
            - github.com/throng-sim/throng/internal/scenario
            - github.com/throng-sim/throng/internal/contract
            - github.com/throng-sim/throng/proto
            - github.com/throng-sim/throng/internal/auth
            - github.com/throng-sim/throng/internal/step/ecsaccess
            - github.com/throng-sim/throng/internal/step/neighbours/strips
            - github.com/throng-sim/throng/internal/step/signalqueue
            - github.com/throng-sim/throng/ecs
            - github.com/throng-sim/throng/replication
        clients:
          files: ["${base-path}/replication/client/**", "${base-path}/replication/internal/codec/**", "${base-path}/internal/cli/operator/**", "${base-path}/internal/cli/bots/**", "!$test"]
          deny:
            - {pkg: github.com/asynkron, desc: clients link no server code}
            - {pkg: github.com/hashicorp, desc: clients link no server code}
            - {pkg: github.com/throng-sim/throng/internal/node, desc: clients link no server code}
            - {pkg: github.com/throng-sim/throng/replication$, desc: clients link no server code}
        gameplay:
          files: ["${base-path}/gameplay/**", "!${base-path}/gameplay/internal/gametest/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/throng-sim/throng/ecs
            - github.com/throng-sim/throng/signals
            - github.com/throng-sim/throng/shard
            - github.com/throng-sim/throng/gameplay
            - github.com/throng-sim/throng/portable
        simulations:
          files: ["${base-path}/sims/**", "${base-path}/examples/**", "!$test"]
          deny: [{pkg: github.com/throng-sim/throng/internal, desc: simulations use the public API only}]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
