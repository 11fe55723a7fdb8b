# Build it from the repository's root: ./dev image, or ./dev image --target minimal for no shell.
# With --platform linux/amd64 or linux/arm64, it compiles for that one, and needs no emulator.
ARG BASE=debian:bookworm-slim

FROM --platform=$BUILDPLATFORM $BASE AS build
ARG TARGETARCH
COPY packaging/build-packages.txt packaging/cross-packages.sh /
RUN dpkg --add-architecture $TARGETARCH && apt-get update \
 && printf 'libproc2-0\npax-utils\nprocps\nbusybox-static\n' | cat /build-packages.txt - \
  | /cross-packages.sh $TARGETARCH \
  | DEBIAN_FRONTEND=noninteractive xargs apt-get install -y --no-install-recommends \
 && apt-get download busybox-static:$TARGETARCH procps:$TARGETARCH \
 && for package in /*.deb; do dpkg --extract $package /tools; done
COPY . /source
RUN triplet=$(echo $TARGETARCH | sed 's/amd64/x86_64/; s/arm64/aarch64/')-linux-gnu \
 && cmake -G Ninja -S /source -B /build -DBUILD_TESTING=OFF -DCMAKE_UNITY_BUILD=ON \
      -DCMAKE_CXX_COMPILER=$triplet-g++ \
 && ninja -C /build cuckood cuckoo-cli cuckoo-bench docker-entrypoint \
 && $triplet-strip /build/bin/*
RUN /source/docker/assemble.sh /build/bin /tools $TARGETARCH /minimal /shell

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
