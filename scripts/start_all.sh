#!/usr/bin/env bash
# Builds and runs the four sample nodes and the gateway, until Ctrl-C.
# With --consul the gateway finds the nodes through a Consul agent started here.
# Written for bash 3.2, which macOS ships.
set -euo pipefail
cd "$(dirname "$0")/.."

readonly samples=(math text clock notes)
readonly first_node_port=8001 gateway_port=8787 consul_port=8500
readonly start_seconds=60
names=()
pids=()

fail() {
  echo "start_all: $*" >&2
  exit 1
}

listening() { (: <"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }

need_port() {
  if listening "$1"; then
    fail "port $1, which $2 needs, is in use. Is another 'make run' going? 'lsof -i :$1' shows what has it."
  fi
}

check_running() {
  local i
  for ((i = 0; i < ${#pids[@]}; i++)); do
    kill -0 "${pids[i]}" 2>/dev/null || fail "${names[i]} has stopped; see its messages above."
  done
}

# start NAME PORT COMMAND... returns once the command listens on the port.
start() {
  local name=$1 port=$2 deadline=$((SECONDS + start_seconds))
  shift 2
  # A process group of its own keeps Ctrl-C from it, so that stop_all sets the order.
  set -m
  "$@" </dev/null &
  pids+=($!)
  set +m
  names+=("$name")
  until listening "$port"; do
    check_running
    ((SECONDS < deadline)) || fail "$name is not listening on port $port after $start_seconds seconds."
    sleep 0.1
  done
}

# Last started, first stopped: calls finish, and nodes leave Consul while it is there.
stop_all() {
  local i
  trap 'kill -KILL "${pids[@]}" 2>/dev/null || true' INT
  trap '' TERM HUP
  for ((i = ${#pids[@]} - 1; i >= 0; i--)); do
    kill -TERM "${pids[i]}" 2>/dev/null || true
    wait "${pids[i]}" 2>/dev/null || true
  done
}

start_consul() {
  local variable
  # These would point the nodes and the gateway at some other agent.
  for variable in ${!CONSUL_*}; do
    unset "$variable"
  done
  export CONSUL_HTTP_ADDR=127.0.0.1:$consul_port
  start Consul $consul_port consul agent -dev -bind 127.0.0.1 -client 127.0.0.1 -log-level err \
    -hcl 'disable_update_check = true' -hcl 'connect { enabled = false }' \
    -hcl 'ports { dns = -1, grpc = -1, serf_wan = -1 }'
  # The environment wins over config.yaml.
  export MCP_NODES='[]' MCPEDGE_CONSUL_ADDRESS=$CONSUL_HTTP_ADDR
}

suggest() {
  local math=$1
  cat <<END

The gateway is at http://localhost:$gateway_port/mcp, and its console at http://localhost:$gateway_port/ui
In another terminal, try:

  bin/mcpedge nodes
  bin/mcpedge search add two numbers
  bin/mcpedge call $math math_add '{"a":2,"b":3}'
  curl -s localhost:$gateway_port/mcp -H 'content-type: application/json' -d '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"list_nodes"}}'

END
  if $with_consul; then
    cat <<END
Consul is at http://localhost:$consul_port. Add a replica, watch it join, and stop it again:

  bin/sample-node math --listen 127.0.0.1:8005 --consul

END
  fi
  echo "Ctrl-C stops everything."
}

case "$#${1-}" in
  0) with_consul=false ;;
  1--consul) with_consul=true ;;
  *) fail "usage: scripts/start_all.sh [--consul]" ;;
esac

if $with_consul; then
  command -v consul >/dev/null || fail "--consul needs the consul program on PATH: https://developer.hashicorp.com/consul/install"
  need_port $consul_port Consul
fi
need_port $gateway_port "the gateway"
for i in "${!samples[@]}"; do
  need_port $((first_node_port + i)) "the ${samples[i]} node"
done

echo "Building..."
make --silent build

trap stop_all EXIT
trap 'exit 0' INT TERM HUP
if $with_consul; then
  start_consul
fi
for i in "${!samples[@]}"; do
  port=$((first_node_port + i))
  start "the ${samples[i]} node" $port bin/sample-node "${samples[i]}" --listen "127.0.0.1:$port" --consul="$with_consul"
done
start "the gateway" $gateway_port bin/mcpedge serve --config config.yaml --listen "127.0.0.1:$gateway_port"

if $with_consul; then
  suggest math-mcp
else
  suggest "localhost-$first_node_port-mcp"
fi
while sleep 1; do
  check_running
done
