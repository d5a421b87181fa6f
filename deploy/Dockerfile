# From the top of the repository:
#   docker build -f deploy/Dockerfile --target agent -t localhost/outrigger-agent:dev .
#   docker build -f deploy/Dockerfile --target collector -t localhost/outrigger-collector:dev .
# `make images` builds the same two without a container engine.

FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG TARGETARCH
ARG VERSION=dev
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    make cross-linux-$TARGETARCH VERSION=$VERSION && mv .tools/cross/linux-$TARGETARCH /out
# A new volume takes its owner from the directory that it covers.
RUN install -d -o 7480 -g 7480 -m 700 /agent/var/lib/outrigger && \
    install -d -o 7480 -g 7480 -m 755 /agent/var/run/outrigger/trust

FROM scratch AS base
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
ENV PATH=/usr/local/bin

FROM base AS collector
COPY --from=build /out/outrigger-collector /usr/local/bin/
USER 7400:7400
ENTRYPOINT ["/usr/local/bin/outrigger-collector"]

FROM base AS agent
COPY --from=build /agent/ /
COPY --from=build /out/outrigger-agent /out/outrigger-plugin-* /usr/local/bin/
USER 7480:7480
ENTRYPOINT ["/usr/local/bin/outrigger-agent"]
