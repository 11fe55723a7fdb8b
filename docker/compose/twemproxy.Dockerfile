ARG BASE=debian:bookworm-slim
FROM $BASE
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends nutcracker
USER nobody
CMD ["nutcracker", "--conf-file=/etc/nutcracker/nutcracker.yml"]
