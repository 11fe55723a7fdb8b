# "kubectl apply -k ." gives the example with a flash tier.
resources: [cuckood.yaml]
patches:
  - path: cuckood-flash.yaml
