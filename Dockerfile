FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --no-default-features

# glibc, libgcc and CA certificates, with no shell or package manager.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /src/target/release/hubgate /usr/local/bin/hubgate
USER 65532:65532
EXPOSE 10250 8080
ENTRYPOINT ["/usr/local/bin/hubgate"]
CMD ["serve"]
