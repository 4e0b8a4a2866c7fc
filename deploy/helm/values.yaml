# The image from deploy/Dockerfile, in a registry that the cluster reaches.
image: ""
# A secret made from a server's folder of `cuspid certs`.
tlsSecret: cuspid-tls
# tensorrt or cpu. With tensorrt, each replica takes one GPU.
target: tensorrt
# A claim that holds a repository from `cuspid export`. Without it, the bundled models.
modelsClaim: ""
# A ReadWriteMany claim for built engines. Without it, each new replica builds its own.
cacheClaim: ""
serviceType: ClusterIP
# With autoscaling, the fewest.
replicas: 2
resources:
  requests: {cpu: "2", memory: 4Gi}
  limits: {memory: 16Gi}
# Needs KEDA, and a Prometheus that scrapes annotated pods and copies their labels.
autoscaling:
  prometheus: ""
  maxReplicas: 6
  queueMilliseconds: 100
