# docs/operating.md says how to use this. POSTGRES_PASSWORD goes into URLs, so keep it to letters and digits.
x-ehr: &ehr
  image: ehr-pipeline
  pull_policy: never # the daemon's service builds it
  init: true
  restart: unless-stopped
  env_file: [{ path: .env, required: false }] # API keys
  environment:
    EHR_HOME: /state
    EHR_TOKEN: ${EHR_TOKEN:-}
    EHR_LEDGER_URL: &database postgresql://ehr:${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}@postgres/ehr
    PG_DSN: *database
    EHR_BROKER_URL: ${CLUSTER_BROKER_URL:-}
    OLLAMA_API_BASE: http://ollama:11434
  volumes:
    - state:/state
    - .:/project:ro # ehr.toml, and the data that it names

x-health: &health { interval: 20s, timeout: 20s, retries: 5, start_period: 180s }

services:
  postgres:
    image: postgres:16
    restart: unless-stopped
    shm_size: 1gb
    environment:
      POSTGRES_USER: ehr
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    ports: ["127.0.0.1:5432:5432"]
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck: { <<: *health, test: [CMD, pg_isready, -h, 127.0.0.1, -U, ehr] }

  webserver:
    <<: *ehr
    command: [ehr, dev, --only, webserver, --host, 0.0.0.0]
    ports: ["127.0.0.1:3000:3000"]
    depends_on:
      postgres: { condition: service_healthy }
      daemon: { condition: service_started }
    healthcheck:
      <<: *health
      test:
        - CMD
        - python
        - -c
        - import httpx; assert httpx.get('http://127.0.0.1:3000', trust_env=False).status_code == 401

  daemon:
    <<: *ehr
    build: .
    pull_policy: build
    command: [ehr, dev, --only, daemon]
    depends_on:
      postgres: { condition: service_healthy }
    healthcheck:
      <<: *health
      test: [CMD-SHELL, "DAGSTER_HOME=/state/dagster DAGSTER_POSTGRES_URL=$$EHR_LEDGER_URL dagster-daemon liveness-check"]

  redis:
    image: redis:7
    profiles: [workers]
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes"]
    volumes: [redis:/data]
    healthcheck: { <<: *health, test: [CMD, redis-cli, ping] }

  worker:
    <<: *ehr
    profiles: [workers]
    command: [ehr, dev, --only, worker]
    depends_on:
      postgres: { condition: service_healthy }
      redis: { condition: service_healthy }
      daemon: { condition: service_started }
    healthcheck:
      <<: *health
      test: [CMD-SHELL, "celery -b $$EHR_BROKER_URL inspect ping -t 10 | grep -q @$$(hostname)"]

  ollama:
    image: ollama/ollama
    profiles: [ollama]
    restart: unless-stopped
    ports: ["127.0.0.1:11434:11434"]
    volumes: [ollama:/root/.ollama]
    healthcheck: { <<: *health, test: [CMD, ollama, list] }

volumes: { postgres: {}, state: {}, redis: {}, ollama: {} }
