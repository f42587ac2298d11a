# Go cross-compiles, so the build stage runs on the builder's own platform, with no emulation:
#   docker buildx build --platform linux/amd64,linux/arm64 --build-arg VERSION=v1.2.3 -t REPOSITORY:v1.2.3 --push .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS
ARG TARGETARCH
ARG VERSION
RUN --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -o sessionizer \
    -ldflags "-s -w -X github.com/sessionizer/sessionizer/internal/base/version.stamp=$VERSION" ./cmd/sessionizer

# The base brings the public certificate authorities. Time zones are in the binary.
FROM gcr.io/distroless/static-debian13:nonroot
ARG VERSION
LABEL org.opencontainers.image.title=sessionizer \
      org.opencontainers.image.licenses=Apache-2.0 \
      org.opencontainers.image.version=$VERSION
COPY --from=build /src/sessionizer /usr/local/bin/sessionizer
COPY LICENSE /usr/share/doc/sessionizer/LICENSE
# Kubernetes can tell that a user is not root only by a number.
USER 65532:65532
# The base starts in that user's home, which no other user may enter.
WORKDIR /
ENV SESSIONIZER_HTTP_ADDR=:8080
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=10s --start-period=2m --retries=3 CMD ["/usr/local/bin/sessionizer", "healthcheck"]
ENTRYPOINT ["/usr/local/bin/sessionizer"]
CMD ["run"]
