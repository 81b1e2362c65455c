# Required: an image that you built from docker/Dockerfile, such as registry.example.org/foreseal:0.1.0.
image: ""
imagePullSecrets: []

# Required: s3://BUCKET/PREFIX.
storageUrl: ""

# The names of Secrets that you create. No secret goes in these values.
secrets:
  # Its keys become variables: FORESEAL_DATABASE_URL, FORESEAL_ADMIN_TOKEN, and any of AWS_* and FORESEAL_OIDC_*.
  environment: foreseal-environment
  # The files that `foreseal create-keys` wrote.
  keys: foreseal-keys
  # FORESEAL_DATABASE_URL of the database's owner. Only the migration gets it.
  owner: foreseal-owner

# The PostgreSQL role with which servers and workers connect.
runtimeRole: foreseal

# Such as /foreseal. The Ingress follows it.
rootPath: ""
webhookHosts: []
# After SIGTERM, the time for open requests and running jobs.
shutdownSeconds: 10
# Any other variable, such as AWS_REGION or FORESEAL_OIDC_ISSUER.
env: {}

# Foreseal shares out the memory that its limit allows, so request as much as the limit.
api:
  replicas: 2
  resources:
    requests: { cpu: 500m, memory: 4Gi }
    limits: { memory: 4Gi }
worker:
  replicas: 2
  resources:
    requests: { cpu: "1", memory: 4Gi }
    limits: { memory: 4Gi }

ingress:
  enabled: false
  host: ""
  className: ""
  # Without it, the controller or a load balancer in front of it must provide TLS.
  tlsSecret: ""
  # Let the controller pass uploads of up to FORESEAL_MAX_FILE_BYTES, and wait several minutes for a reply.
  annotations: {}

# Such as the annotation that gives the pods a cloud role for the bucket.
serviceAccountAnnotations: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
# For instance, a private certificate authority's file. Every pod gets them.
extraVolumes: []
extraVolumeMounts: []
