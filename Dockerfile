# The same contents as `make image`, which needs no container engine. A test compares the two.
FROM docker.io/library/rust:1.95-alpine AS build
RUN apk add --no-cache ca-certificates musl-dev
WORKDIR /src
COPY . .
RUN cargo build --profile dist --locked --no-default-features

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /src/target/dist/hubgate /usr/local/bin/hubgate
LABEL org.opencontainers.image.title="hubgate"
LABEL org.opencontainers.image.description="The front door of a multi-cluster Kubernetes hub"
LABEL org.opencontainers.image.licenses="Apache-2.0"
LABEL org.opencontainers.image.version="0.2.0"
USER 65532:65532
ENV PATH="/usr/local/bin"
EXPOSE 10250 8080
ENTRYPOINT ["/usr/local/bin/hubgate"]
CMD ["serve"]
