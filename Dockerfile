FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /out/weir ./cmd/weir \
    && packaging/notices.sh >/out/third-party-notices \
    && mkdir /out/empty

# The binary is static, and has the time zones in it.
FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/weir /usr/bin/weir
COPY --from=build /out/third-party-notices /usr/share/doc/weir/
COPY --from=build --chown=65532:65532 /out/empty /tmp
COPY --from=build --chown=65532:65532 /out/empty /var/lib/weir
COPY packaging/container/weir.yaml /etc/weir/weir.yaml
USER 65532:65532
# The default data folder is in the working directory, so every command finds it and its token.
WORKDIR /var/lib/weir
VOLUME /var/lib/weir
EXPOSE 8080 8081
ENTRYPOINT ["/usr/bin/weir"]
# The default listeners are on loopback, which nothing outside a container can reach.
CMD ["run", "--config", "/etc/weir/weir.yaml", "--listen", ":8080", "--api", ":8081"]
