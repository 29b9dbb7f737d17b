# Holds the source, the data set, the schema, the last runs and the pushed models. Steps that run
# side by side may be on different nodes, hence ReadWriteMany; on one node, ReadWriteOnce will do.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: maskrecords
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 50Gi
