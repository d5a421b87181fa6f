# The whole system on one Docker host. Run ./setup.sh first; see docs/hosts.md.
name: outrigger

services:
  collector:
    image: localhost/outrigger-collector:dev
    build: {context: ../.., dockerfile: deploy/Dockerfile, target: collector}
    command:
      - --http=:7400
      - --grpc=:4317
      - --url=http://127.0.0.1:7400
      - --policy=/etc/outrigger/policy.yaml
      - --keyring=/run/secrets/keyring
      - --tls-cert=/run/secrets/tls.crt
      - --tls-key=/run/secrets/tls.key
    environment:
      OUTRIGGER_ADMIN_TOKEN: ${ADMIN_TOKEN:?run ./setup.sh}
      OUTRIGGER_AGENT_TOKENS: app=${AGENT_TOKEN}
      OUTRIGGER_REDIS: redis://default:${REDIS_PASSWORD}@redis:6379
      OUTRIGGER_AGENT_REDIS: redis://agent:${REDIS_AGENT_PASSWORD}@redis:6379
      OUTRIGGER_CLICKHOUSE: clickhouse://outrigger:${CLICKHOUSE_PASSWORD}@clickhouse:9000/outrigger
    ports: ["127.0.0.1:7400:7400"]
    volumes: ["./policy:/etc/outrigger:ro"]
    secrets: [keyring, tls.crt, tls.key]
    depends_on: [redis, clickhouse]
    read_only: true
    restart: unless-stopped

  agent:
    image: localhost/outrigger-agent:dev
    build: {context: ../.., dockerfile: deploy/Dockerfile, target: agent}
    command:
      - --collector=collector:4317
      - --collector-ca=/run/secrets/tls.crt
      - --dir=/var/lib/outrigger
      - --trust-dir=/var/run/outrigger/trust
    environment:
      OUTRIGGER_TOKEN: ${AGENT_TOKEN}
    volumes: ["agent:/var/lib/outrigger", "trust:/var/run/outrigger/trust"]
    secrets: [tls.crt]
    read_only: true
    restart: unless-stopped

  # A pattern for your own service: docker compose run app curl URL
  app:
    profiles: [example]
    image: buildpack-deps:curl
    network_mode: service:agent
    volumes: ["trust:/var/run/outrigger/trust:ro"]
    environment:
      http_proxy: http://127.0.0.1:7480
      https_proxy: http://127.0.0.1:7480
      SSL_CERT_FILE: /var/run/outrigger/trust/ca-bundle.pem

  redis:
    image: redis:7.2
    command: >-
      redis-server --appendonly yes --requirepass ${REDIS_PASSWORD}
      --user agent on '>${REDIS_AGENT_PASSWORD}'
      resetkeys ~outrigger:v1:breaker:* ~outrigger:v1:limit:* ~outrigger:v1:order:* %R~outrigger:v1:override:{b} resetchannels '&outrigger:v1:breaker:changed'
      -@all +hello +ping +select +time +eval +evalsha +publish +subscribe +hget +hmget +hgetall +hset +hincrby
      +pexpire +del +rpush +lpop
      +get +set +exists +hdel +hlen +sadd +srem +zadd +zrem +zcard +zscore +zrange +zremrangebyscore
      '+cluster|slots' +command +asking
    volumes: ["redis:/data"]
    restart: unless-stopped

  clickhouse:
    image: clickhouse/clickhouse-server:26.7
    environment:
      CLICKHOUSE_DB: outrigger
      CLICKHOUSE_USER: outrigger
      CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD}
    volumes:
      - clickhouse:/var/lib/clickhouse
      - ../helm/outrigger/files/clickhouse-logs.xml:/etc/clickhouse-server/config.d/logs.xml:ro
    ulimits: {nofile: 262144}
    restart: unless-stopped

volumes: {agent: {}, trust: {}, redis: {}, clickhouse: {}}

secrets:
  keyring: {file: secrets/keyring}
  tls.crt: {file: secrets/tls.crt}
  tls.key: {file: secrets/tls.key}
