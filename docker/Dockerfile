# Build it from the repository's root: ./dev image, or ./dev image --target minimal for no shell.
ARG BASE=debian:bookworm-slim

FROM $BASE AS build
COPY packaging/build-packages.txt /
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive xargs apt-get install -y --no-install-recommends \
      busybox-static procps </build-packages.txt
COPY . /source
RUN cmake -G Ninja -S /source -B /build -DBUILD_TESTING=OFF -DCMAKE_UNITY_BUILD=ON \
 && ninja -C /build cuckood cuckoo-cli cuckoo-bench docker-entrypoint
RUN /source/docker/assemble.sh /build/bin /minimal /shell

FROM scratch AS minimal
COPY --from=build /minimal /
# Defaults are variables so that any argument replaces its own default and no other.
ENV PATH=/usr/local/bin:/usr/bin:/bin CUCKOOD_LISTEN=* CUCKOOD_MEMORY_LIMIT=auto
# By number, which Kubernetes needs for runAsNonRoot.
USER 11211:11211
EXPOSE 11211
HEALTHCHECK --interval=10s --timeout=3s CMD ["cuckoo-cli", "ping", "--alive"]
ENTRYPOINT ["docker-entrypoint"]
CMD ["memcached"]

# The default, since the probes and hooks of charts call sh, nc, pgrep and pkill.
FROM minimal
COPY --from=build /shell /
HEALTHCHECK --interval=10s --timeout=3s CMD \
  exec cuckoo-cli --server "${CUCKOO_SERVER:-127.0.0.1:${MEMCACHED_PORT_NUMBER:-11211}}" ping --alive
