# Two copies of every item, behind memcached's own proxy. docs/fleets.md says what that promises.
# After ./dev image, from this folder:
#   docker compose up --detach
x-node: &node
  image: cuckood
  # Never add -e. A node must come back empty, since it has missed writes.
  mem_limit: 256m
  read_only: true
  cap_drop: [ALL]
  restart: unless-stopped

services:
  first: *node
  second: *node

  proxy:
    image: memcached:1.6.45
    command: [-o, proxy_config=/etc/two-copies.lua]
    environment: {FIRST: "first:11211", SECOND: "second:11211"}
    volumes: ["./two-copies.lua:/etc/two-copies.lua:ro"]
    ports: ["127.0.0.1:11211:11211"]
    restart: unless-stopped
    depends_on:
      first: {condition: service_healthy}
      second: {condition: service_healthy}
