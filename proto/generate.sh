#!/usr/bin/env bash
# Regenerates the Go code beside the .proto files.
# Needs buf, protoc-gen-go and protoc-gen-connect-go on PATH; .ci/install puts them in .ci/tools/bin.
set -euo pipefail
cd "$(dirname "$0")"
PATH=$PWD/../.ci/tools/bin:$PATH
buf format -w
buf lint
buf generate
