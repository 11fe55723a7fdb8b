# Build it from the repository's root: ./dev image
ARG BASE=debian:bookworm-slim

FROM $BASE AS build
COPY packaging/build-packages.txt /
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive xargs apt-get install -y --no-install-recommends \
      </build-packages.txt
COPY . /source
RUN cmake -G Ninja -S /source -B /build -DBUILD_TESTING=OFF -DCMAKE_UNITY_BUILD=ON \
 && ninja -C /build cuckood cuckoo-cli cuckoo-bench docker-entrypoint

WORKDIR /image
# A volume for -e that is mounted on /var/lib/cuckood takes its owner from here.
RUN install -Ds -t usr/local/bin /build/bin/* \
 && ln -s cuckood usr/local/bin/memcached \
 && ldd /build/bin/* | grep -oP '\s\K/\S+' | sort -u | xargs cp --parents --dereference -t . \
 && mkdir -m 1777 tmp \
 && install -d -o 11211 -g 11211 var/lib/cuckood \
 && mkdir etc \
 && printf 'root:x:0:0::/:\nmemcache:x:11211:11211::/:\n' >etc/passwd \
 && printf 'root:x:0:\nmemcache:x:11211:\n' >etc/group

FROM scratch
COPY --from=build /image /
# Defaults are variables so that any argument replaces its own default and no other.
ENV PATH=/usr/local/bin CUCKOOD_LISTEN=* CUCKOOD_MEMORY_LIMIT=auto
# By number, which Kubernetes needs for runAsNonRoot.
USER 11211:11211
EXPOSE 11211
HEALTHCHECK --interval=10s --timeout=3s CMD ["cuckoo-cli", "ping", "--alive"]
ENTRYPOINT ["docker-entrypoint"]
CMD ["memcached"]
