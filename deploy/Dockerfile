# From the top of the repository: docker build -f deploy/Dockerfile -t invalidator .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
ARG VERSION=dev
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /out/invalidator ./cmd/invalidator

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/invalidator /usr/bin/invalidator
USER 65532:65532
ENV INVALIDATOR_LISTEN=:9464 INVALIDATOR_RULES=/etc/invalidator/rules.yaml
EXPOSE 9464
ENTRYPOINT ["/usr/bin/invalidator"]
CMD ["run"]
