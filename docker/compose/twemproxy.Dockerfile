ARG BASE=debian:bookworm-slim
FROM $BASE
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends nutcracker
USER nobody
# An empty name sends the log to standard error, and not to a file that this user cannot write.
CMD ["nutcracker", "--conf-file=/etc/nutcracker/nutcracker.yml", "--output="]
