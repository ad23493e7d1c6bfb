# yaml-language-server: $schema=docs/config.schema.json
# Copy this file to config.yaml, name your servers and run `mcpedge serve`.
# `mcpedge check` finds mistakes, and docs/config-reference.md lists every key.

# Any address but loopback needs keys.
listen: 127.0.0.1:8787

# nodes:
#   - http://localhost:8001/mcp
#   - id: issues
#     url: https://issues.example.com/mcp
#     headers: {Authorization: "Bearer ${ISSUES_TOKEN}"}
#   - {id: files, command: npx, args: [-y, "@modelcontextprotocol/server-filesystem", /srv/files]}

# The servers that a client already knows:
# import: [~/.cursor/mcp.json]

# Who may call. `mcpedge key new` makes a key.
# keys:
#   - {name: ops, key: "${OPS_KEY}", admin: true}
