apiVersion: v2
name: cuckood
description: A memcached-compatible cache whose nodes stay warm through upgrades and drains
type: application
version: 0.3.0
appVersion: "0.3.0"
# From 1.28, a Service that has no other pod leads to the one that is terminating.
kubeVersion: ">=1.28.0-0"
keywords: [cache, memcached]
