# The image of a fleet's Jobs. See docs/fleet-jobs.md.
ARG BUILD_IMAGE=rust:1-bookworm
ARG BASE_IMAGE=debian:bookworm-slim

FROM ${BUILD_IMAGE} AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --release --bin replank && cp target/release/replank /replank

FROM ${BASE_IMAGE}
# ssh refuses to start for a user who is not in /etc/passwd.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates openssh-client \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 65532 replank \
    && useradd --uid 65532 --gid 65532 --home-dir /replank/home --no-create-home --no-log-init replank
COPY --from=build /replank /usr/local/bin/replank
USER 65532:65532
ENTRYPOINT ["replank"]
