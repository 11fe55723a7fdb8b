cache:
  listen: 0.0.0.0:22121
  hash: murmur
  distribution: ketama
  timeout: 1000
  # Ejecting would move a lost node's keys to its neighbours and back again, and whichever copy
  # missed a write meanwhile would then be served stale.
  auto_eject_hosts: false
  # The names, not the addresses, place the nodes on the ring.
  servers:
    - cache-1:11211:1 first
    - cache-2:11211:1 second
    - cache-3:11211:1 third
