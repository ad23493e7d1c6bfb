# A fleet to try out, from the top of the repository:
#   docker compose -f deploy/compose/compose.yaml up --build
# Gateway: http://localhost:8787   Consul: http://localhost:8500   Traces: http://localhost:16686
# Nothing here asks for a key, so every port is published on loopback only.
name: mcpedge

x-sample: &sample
  build: {context: ../.., dockerfile: deploy/Containerfile, target: samples}
  environment:
    CONSUL_HTTP_ADDR: consul:8500
  depends_on: [consul]
  read_only: true
  cap_drop: [ALL]

services:
  gateway:
    build: {context: ../.., dockerfile: deploy/Containerfile, target: gateway}
    ports: ["127.0.0.1:8787:8787"]
    environment:
      OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4318
      OTEL_METRICS_EXPORTER: none # Jaeger takes only traces.
    volumes:
      # The folder, since a mounted file would not show what an editor replaces it with.
      - ./gateway:/etc/mcpedge:ro
      - data:/var/lib/mcpedge
    tmpfs: [/tmp]
    depends_on: [consul, jaeger]
    read_only: true
    cap_drop: [ALL]
    stop_grace_period: 35s

  # Each container registers under its own host name, so `--scale math=5` works.
  math:
    <<: *sample
    command: [math, --listen, ":8001", --consul]
    deploy: {replicas: 2}
  text:
    <<: *sample
    command: [text, --listen, ":8002", --consul]
  clock:
    <<: *sample
    command: [clock, --listen, ":8003", --consul]
  notes:
    <<: *sample
    command: [notes, --listen, ":8004", --consul]

  consul:
    image: hashicorp/consul:1.21
    command: [agent, -dev, -client=0.0.0.0, -log-level=warn]
    ports: ["127.0.0.1:8500:8500"]

  jaeger:
    image: jaegertracing/jaeger:2.15.0
    ports: ["127.0.0.1:16686:16686"]

volumes:
  data:
