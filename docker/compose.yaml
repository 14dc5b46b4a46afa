# A collector and three hosts, across which the example pipeline runs. See docs/docker.md.
#
#   docker compose -f docker/compose.yaml up --build
#   docker compose -f docker/compose.yaml exec collector telemark status

x-container: &container
  image: ${TMK_IMAGE:-telemark}
  pull_policy: never
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]

x-host: &host
  <<: *container
  depends_on:
    collector: {condition: service_healthy}
  networks: [telemetry, pipeline]
  # For per-CPU events and the schedule. Without them the agent runs on, and says what is missing.
  # TMK_CAPABILITY=PERFMON is far narrower, but engines before 23, such as Debian 12's, refuse it.
  cap_add: ["${TMK_CAPABILITY:-SYS_ADMIN}", IPC_LOCK]
  tmpfs: ["/run/telemark:uid=7470,gid=7470"]
  environment:
    TELEMARK_COLLECTOR: tls+tcp://collector:7470
    TELEMARK_TLS_CA: /etc/telemark/credentials/ca.pem
    TELEMARK_TOKEN_FILE: /etc/telemark/credentials/agent.token
    TELEMARK_LABELS: job=pipeline
    TELEMARK_SCHED: stream

services:
  collector:
    <<: *container
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args:
        BASE: ${TMK_BASE:-debian:12-slim}
    command: [start-collector]
    hostname: collector
    networks: [telemetry]
    ports:
      - "${TMK_ADDRESS:-127.0.0.1}:${TMK_PORT:-7470}:7470"
      - "${TMK_ADDRESS:-127.0.0.1}:${TMK_HTTP_PORT:-7471}:7471"
    security_opt: ["no-new-privileges:true"]
    tmpfs: [/tmp]
    volumes:
      - collector:/var/lib/telemark
      - credentials:/etc/telemark/credentials
    environment:
      TMK_NAMES: collector ${TMK_NAMES:-}
      TMK_PAGE: https://localhost:${TMK_HTTP_PORT:-7471}
      TELEMARK_MAX_SIZE: ${TMK_MAX_SIZE:-2GiB}
      # For `telemark` in this container.
      TELEMARK_COLLECTOR: tls+tcp://localhost:7470
      TELEMARK_TLS_CA: /var/lib/telemark/access/ca.pem
      TELEMARK_TOKEN_FILE: /var/lib/telemark/access/clients/admin.token
      TELEMARK_ACCESS: /var/lib/telemark/access
    healthcheck:
      test: [CMD, telemark, health]
      interval: 3s
      timeout: 10s
      start_period: 60s
    stop_grace_period: 40s # It tidies the store for up to 30 s.

  host-a:
    <<: *host
    hostname: host-a
    command: [start-demo-host, produce, --batches, "1000000000000", --connect, "sort:7001"]
    volumes:
      - host-a:/var/lib/telemark
      - credentials:/etc/telemark/credentials:ro

  host-b:
    <<: *host
    hostname: host-b
    command: [start-demo-host, sort, --listen, "0.0.0.0:7001", --connect, "check:7002"]
    networks:
      telemetry: {}
      pipeline: {aliases: [sort]}
    volumes:
      - host-b:/var/lib/telemark
      - credentials:/etc/telemark/credentials:ro

  host-c:
    <<: *host
    hostname: host-c
    command: [start-demo-host, check, --listen, "0.0.0.0:7002"]
    networks:
      telemetry: {}
      pipeline: {aliases: [check]}
    volumes:
      - host-c:/var/lib/telemark
      - credentials:/etc/telemark/credentials:ro

# Two, so that a host can be cut off from the collector while its work goes on.
networks:
  telemetry: {}
  pipeline: {internal: true}

volumes:
  collector: {}
  credentials: {}
  host-a: {}
  host-b: {}
  host-c: {}
