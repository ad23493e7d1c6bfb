#!/bin/sh
# Registers the two example tools with a gateway on this machine. Needs curl and jq.
#   MCPEDGE_KEY=... [MCPEDGE_URL=http://127.0.0.1:8787] scripts/examples/register.sh
set -eu
: "${MCPEDGE_KEY:?set it to a key with admin: true}"
gateway=${MCPEDGE_URL:-http://127.0.0.1:8787}
here=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)

for tool in echo_message query_json; do
	body=$(jq --arg program "$here/$tool.sh" '.command = [$program]' "$here/$tool.json")
	# The key goes through stdin, where other users' ps does not show it.
	printf 'Authorization: Bearer %s\n' "$MCPEDGE_KEY" |
		curl --silent --show-error --fail-with-body --header @- --header 'Content-Type: application/json' \
			--data-binary "$body" "${gateway%/}/api/register-tool"
	echo
done
