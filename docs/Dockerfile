# This image is unbuilt: no test builds or runs it. From the repository's root:
#   docker build -f docs/Dockerfile -t hbledger .
#   docker run -d --name hbledger --network host --stop-timeout 90 -v hbledger:/data hbledger
#   docker exec hbledger /hbledger status
# The service listens on loopback, hence the host's network. For other addresses see `hbledger serve --help`.
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /out/hbledger ./cmd/hbledger && mkdir -m 700 /out/data && mkdir -m 1777 /out/tmp

FROM scratch
# For webhooks and witnesses over HTTPS.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build --chown=65532:65532 /out/ /
USER 65532:65532
ENV HBLEDGER_DATA=/data
VOLUME /data
ENTRYPOINT ["/hbledger"]
CMD ["serve", "-o", "json"]
