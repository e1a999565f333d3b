# skep serve, in a container that needs no privilege. docs/install.md tells how to build and run it.

FROM docker.io/library/rust:1-slim-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends openjdk-17-jdk-headless \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /source
COPY . .
RUN cargo install --locked --path crates/cli --root /built

FROM docker.io/library/debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends openjdk-17-jdk-headless junit5 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /var/lib/skep skep \
    && install -d -o skep -g skep -m 700 /var/lib/skep
COPY --from=build /built/bin/skep /usr/local/bin/skep

# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
ENV HOME=/var/lib/skep SKEP_ISOLATION=landlock
WORKDIR /var/lib/skep
VOLUME /var/lib/skep
EXPOSE 2358
ENTRYPOINT ["skep"]
CMD ["serve", "--isolation", "landlock", "--listen", "0.0.0.0:2358", "--data", "/var/lib/skep/data"]
