# Airflow on Celery, with two workers that keep their flows and logs on S3. See docs/deployment.md.
#   python3 deploy/make_secrets.py && docker compose up --build
name: airflow-rcf

x-airflow: &airflow
  build: {context: ., dockerfile: deploy/Dockerfile}
  init: true
  restart: unless-stopped
  environment: &environment
    AIRFLOW__API__BASE_URL: http://localhost:8080
    AIRFLOW__API__SECRET_KEY: ${API_SECRET_KEY:?run deploy/make_secrets.py}
    AIRFLOW__API_AUTH__JWT_SECRET: ${JWT_SECRET:?run deploy/make_secrets.py}
    AIRFLOW__CELERY__BROKER_URL: redis://:${REDIS_PASSWORD:?run deploy/make_secrets.py}@redis:6379/0
    AIRFLOW__CELERY__WORKER_CONCURRENCY: "2"
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
    AIRFLOW__CORE__EXECUTOR: CeleryExecutor
    AIRFLOW__CORE__FERNET_KEY: ${FERNET_KEY:?run deploy/make_secrets.py}
    AIRFLOW__CORE__LOAD_EXAMPLES: "False"
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg://postgres:${POSTGRES_PASSWORD:?run deploy/make_secrets.py}@postgres:5432/airflow
    AIRFLOW__LOGGING__REMOTE_BASE_LOG_FOLDER: s3://airflow/logs
    AIRFLOW__LOGGING__REMOTE_LOG_CONN_ID: aws_default
    AIRFLOW__LOGGING__REMOTE_LOGGING: "True"
    AIRFLOW__RCF__MAIL_TO: operations@example.test
    AIRFLOW__RCF__STORE: s3://airflow/rcf
    AIRFLOW_CONN_AWS_DEFAULT: >-
      {"conn_type": "aws", "login": "airflow", "password": "${S3_SECRET_KEY:?run deploy/make_secrets.py}",
      "extra": {"endpoint_url": "http://s3:7070", "region_name": "us-east-1"}}
    AIRFLOW_CONN_LUSID_DEFAULT: ${LUSID_CONNECTION:?run deploy/make_secrets.py}
    AIRFLOW_CONN_SFTP_DEFAULT: >-
      {"conn_type": "sftp", "host": "sftp", "login": "custodian",
      "password": "${SFTP_PASSWORD:?run deploy/make_secrets.py}",
      "extra": {"host_key": "${SFTP_HOST_KEY:?run deploy/make_secrets.py}"}}
    AIRFLOW_CONN_SMTP_DEFAULT: >-
      {"conn_type": "smtp", "host": "mail", "port": 1025,
      "extra": {"disable_ssl": true, "disable_tls": true, "from_email": "airflow@example.test"}}
    AWS_EC2_METADATA_DISABLED: "true"
  volumes:
    - ./dags:/opt/airflow/dags:ro
    # Only the examples' local book, which stands in for LUSID, is shared.
    - book:/opt/book
  depends_on:
    set-up: {condition: service_completed_successfully}

services:
  set-up:
    <<: *airflow
    command: [python, /opt/set_up.py]
    restart: on-failure:5
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_started}
      s3: {condition: service_started}

  api-server:
    <<: *airflow
    command:
      - sh
      - -c
      - echo "$$LOGINS" > simple_auth_manager_passwords.json.generated && exec airflow api-server
    environment:
      <<: *environment
      LOGINS: '{"admin": "${ADMIN_PASSWORD:?run deploy/make_secrets.py}"}'
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/api/v2/monitor/health')"]
      interval: 10s
      start_period: 2m

  scheduler:
    <<: *airflow
    command: [airflow, scheduler]

  dag-processor:
    <<: *airflow
    command: [airflow, dag-processor]

  triggerer:
    <<: *airflow
    command: [airflow, triggerer]

  worker:
    <<: *airflow
    command: [airflow, celery, worker]
    deploy: {replicas: 2}
    stop_grace_period: 5m
    depends_on:
      api-server: {condition: service_healthy}

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_DB: airflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run deploy/make_secrets.py}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1]
      interval: 3s
      retries: 20

  redis:
    image: redis:7.2
    restart: unless-stopped
    command: [redis-server, --requirepass, "${REDIS_PASSWORD:?run deploy/make_secrets.py}"]

  s3:
    image: versity/versitygw
    restart: unless-stopped
    command: [--port, ":7070", posix, /data]
    environment:
      ROOT_ACCESS_KEY: airflow
      ROOT_SECRET_KEY: ${S3_SECRET_KEY:?run deploy/make_secrets.py}
    volumes: ["s3:/data"]

  sftp:
    image: atmoz/sftp:alpine
    restart: unless-stopped
    environment:
      SFTP_USERS: custodian:${SFTP_PASSWORD:?run deploy/make_secrets.py}:1001::in
    ports: ["127.0.0.1:2222:22"]
    volumes:
      - ./deploy/sftp_host_key:/etc/ssh/ssh_host_ed25519_key:ro
      - sftp:/home/custodian

  mail:
    image: axllent/mailpit
    restart: unless-stopped
    ports: ["127.0.0.1:8025:8025"]

volumes: {book: {}, postgres: {}, s3: {}, sftp: {}}
