# An agent that watches the host on which it runs. See docs/docker.md.
#
#   TELEMARK_COLLECTOR=tls+tcp://collector.example.com:7470 \
#     docker compose -p telemark-agent -f docker/agent.yaml up --build -d

services:
  agent:
    image: ${TMK_IMAGE:-telemark}
    pull_policy: never
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args:
        BASE: ${TMK_BASE:-debian:12-slim}
    command: [start-agent, --root, /host]
    restart: unless-stopped
    read_only: true
    cap_drop: [ALL]
    # Without any of these the agent runs on, and says what is missing.
    cap_add:
      - ${TMK_CAPABILITY:-PERFMON} # Per-CPU events and the schedule. Before Docker 23: SYS_ADMIN.
      - IPC_LOCK # The schedule's rings.
      # - SYSLOG # What threads block on, in the schedule. It shows the kernel's addresses and log.
      - NET_ADMIN # The kernel's process connector.
    pid: host # Its processes, and their ids in spans and the schedule.
    network_mode: host # Its name, its interfaces, and the kernel's process connector.
    volumes:
      - /:/host:ro # With its submounts.
      - ${TMK_CREDENTIALS:-/etc/telemark}:/etc/telemark/credentials:ro
      - ${TMK_SOCKET_DIR:-socket}:/run/telemark
      - state:/var/lib/telemark
    environment:
      TELEMARK_COLLECTOR: ${TELEMARK_COLLECTOR:?set it to the URL of the collector}
      TELEMARK_TLS_CA: /etc/telemark/credentials/ca.pem
      TELEMARK_TOKEN_FILE: /etc/telemark/credentials/agent.token
      TELEMARK_LABELS: ${TELEMARK_LABELS:-}
      TELEMARK_SCHED: ${TELEMARK_SCHED:-ring}

volumes:
  socket: {}
  state: {}
