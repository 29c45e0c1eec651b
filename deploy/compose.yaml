# MLflow on PostgreSQL, with an S3 server for its artifacts and for searches. Put three values of
# letters and digits in deploy/.env: POSTGRES_PASSWORD, AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY.
#   docker compose --file deploy/compose.yaml up --detach
# Then, with those AWS_ keys set, a workspace's config.yaml is:
#   tracking_uri: http://127.0.0.1:5000
#   storage: s3://treesearch?endpoint_override=127.0.0.1:8333&scheme=http&region=us-east-1
#   optuna_url: postgresql://treesearch:PASSWORD@127.0.0.1:5432/optuna
# MLflow has no login, so the ports are open to this machine only. To serve a cluster, set
# LISTEN_ON to an address of a private network, and MLFLOW_HOSTS to the NAME:5000 that it uses.
name: treesearch

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:?set it in deploy/.env}
  AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:?set it in deploy/.env}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: treesearch
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
      POSTGRES_DB: mlflow
    configs:
      - source: databases
        target: /docker-entrypoint-initdb.d/databases.sql
    volumes: ["postgres:/var/lib/postgresql/data"]
    ports: ["${LISTEN_ON:-127.0.0.1}:5432:5432"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=treesearch]
      interval: 3s
      retries: 20

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # Only the S3 port asks for keys, so the others stay inside the container.
    command: server -dir=/data -ip=127.0.0.1 -volume.max=0 -s3 -s3.ip.bind=0.0.0.0
    environment: *s3-keys
    volumes: ["s3:/data"]
    ports: ["${LISTEN_ON:-127.0.0.1}:8333:8333"]
    healthcheck:
      test: [CMD, wget, --quiet, --output-document=-, "http://127.0.0.1:8333/healthz"]
      interval: 3s
      retries: 20

  buckets:
    image: chrislusf/seaweedfs:4.18
    network_mode: service:s3
    entrypoint: [sh, -c]
    command:
      - printf 's3.bucket.create -name %s\n' mlflow treesearch | weed shell -master=127.0.0.1:9333
    depends_on:
      s3: { condition: service_healthy }

  mlflow:
    build: { context: .., dockerfile: deploy/Dockerfile }
    restart: unless-stopped
    command: mlflow server --host 0.0.0.0 --artifacts-destination s3://mlflow
    environment:
      <<: *s3-keys
      AWS_DEFAULT_REGION: us-east-1
      AWS_EC2_METADATA_DISABLED: "true"
      MLFLOW_S3_ENDPOINT_URL: http://s3:8333
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg2://treesearch:${POSTGRES_PASSWORD}@postgres/mlflow
      MLFLOW_SERVER_ALLOWED_HOSTS: ${MLFLOW_HOSTS:-127.0.0.1:5000,localhost:5000}
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    ports: ["${LISTEN_ON:-127.0.0.1}:5000:5000"]
    depends_on:
      postgres: { condition: service_healthy }
      buckets: { condition: service_completed_successfully }

configs:
  databases:
    content: CREATE DATABASE optuna;

volumes:
  postgres:
  s3:
