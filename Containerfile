# docs/install.md has the command that builds this.
FROM --platform=$BUILDPLATFORM docker.io/library/golang:1.26 AS build
ARG TARGETARCH
WORKDIR /src
# This takes .git too, from which Go stamps the release and the commit.
COPY . .
RUN CGO_ENABLED=0 GOWORK=off GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /tierstat ./cmd/tierstat

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/LICENSE /tierstat /
# Kubernetes can check runAsNonRoot only against a number.
USER 65532:65532
EXPOSE 2112
ENTRYPOINT ["/tierstat"]
