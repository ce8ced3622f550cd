# The node's image: two static programs and nothing else. For your own simulation, copy this
# file into its module and name its main package:
#
#   docker build --build-arg PACKAGE=. --tag arena:v1 .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG PACKAGE=./cmd/node
ARG TARGETARCH
ENV CGO_ENABLED=0 GOOS=linux GOARCH=$TARGETARCH
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    go build -trimpath -ldflags="-s -w" -o /out/bin/throng-node "$PACKAGE" && \
    go build -trimpath -ldflags="-s -w" -o /out/bin/coordinator github.com/throng-sim/throng/cmd/coordinator && \
    mkdir /out/data

FROM scratch
COPY --from=build /out/bin /usr/local/bin
COPY --from=build --chown=65532:65532 /out/data /data
ENV PATH=/usr/local/bin
USER 65532:65532
WORKDIR /data
EXPOSE 7470 7470/udp
ENTRYPOINT ["/usr/local/bin/throng-node"]
