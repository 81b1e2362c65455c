# One API server and two workers, over PostgreSQL and S3. docs/operating.md has the steps.
name: foreseal

x-foreseal: &foreseal
  build: { context: .., dockerfile: docker/Dockerfile }
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-running: &running
  <<: *foreseal
  restart: unless-stopped
  stop_grace_period: 30s
  volumes: ["keys:/keys:ro"]
  environment:
    FORESEAL_DATABASE_URL: postgresql://foreseal:${RUNTIME_PASSWORD:?run docker/create-secrets}@postgres/foreseal
    FORESEAL_STORAGE_URL: s3://foreseal
    FORESEAL_KEYS_DIR: /keys
    FORESEAL_ADMIN_TOKEN: ${FORESEAL_ADMIN_TOKEN:?run docker/create-secrets}
    AWS_ENDPOINT_URL: http://s3:8333
    AWS_ALLOW_HTTP: "true"
    AWS_REGION: us-east-1
    AWS_ACCESS_KEY_ID: foreseal
    AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?run docker/create-secrets}
  depends_on:
    migrate: { condition: service_completed_successfully }
    s3: { condition: service_healthy }

services:
  api:
    <<: *running
    command: [serve, --no-worker, --host, 0.0.0.0]
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 10s
      start_period: 60s

  worker:
    <<: *running
    command: [worker]
    deploy: { replicas: 2 }

  migrate:
    <<: *foreseal
    command: [migrate, --runtime-role, foreseal]
    environment:
      FORESEAL_DATABASE_URL: postgresql://foreseal_owner:${OWNER_PASSWORD:?run docker/create-secrets}@postgres/foreseal
    depends_on:
      postgres: { condition: service_healthy }

  create-keys:
    <<: *foreseal
    profiles: [by-hand]
    command: [create-keys, /keys]
    volumes: ["keys:/keys"]

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run docker/create-secrets}
      OWNER_PASSWORD: ${OWNER_PASSWORD:?run docker/create-secrets}
      RUNTIME_PASSWORD: ${RUNTIME_PASSWORD:?run docker/create-secrets}
    volumes:
      - database:/var/lib/postgresql/data
      - ./create-roles.sql:/docker-entrypoint-initdb.d/create-roles.sql:ro
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1]
      interval: 2s
      start_period: 60s

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # Only S3 asks for credentials, so the master, volume and filer stay on the container's own loopback.
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.telemetry=false
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
    environment:
      AWS_ACCESS_KEY_ID: foreseal
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?run docker/create-secrets}
    volumes: ["blobs:/data"]
    healthcheck:
      # It also makes the bucket, and has SeaweedFS sync each object to disk before it answers.
      test:
        - CMD-SHELL
        - >-
          wget -qO- http://127.0.0.1:8333/healthz &&
          printf 's3.bucket.create -name foreseal\nfs.configure -locationPrefix=/buckets/foreseal/ -fsync -apply\n'
          | weed shell -master=127.0.0.1:9333
      interval: 1m
      start_period: 60s
      start_interval: 2s

volumes:
  keys:
  database:
  blobs:
