# A patch for cuckood.yaml: a volume for each pod, with the flash tier's file and the snapshot.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: cuckood
spec:
  template:
    spec:
      securityContext:
        fsGroup: 11211
      # Time to save the snapshot.
      terminationGracePeriodSeconds: 120
      containers:
        - name: cuckood
          args: [--metrics-port, "9150", --log-format, json, -e, /data/snapshot,
                 -o, "ext_path=/data/flash:45g"]
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        # Name a storageClassName with SSDs here. Beside the file, leave room for a snapshot of -m.
        resources:
          requests: {storage: 50Gi}
