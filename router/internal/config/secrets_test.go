package config

import (
	"slices"
	"testing"
)

func TestSecretsAreTheCredentialsAndNothingElse(t *testing.T) {
	t.Setenv("MCP_API_KEY", "from-mcp-api-key-variable")
	t.Setenv("TENANT", "from-variable")
	t.Setenv("HOOK_TOKEN", "in-a-path")
	dir := t.TempDir()
	write(t, dir, "mcp.json", `{"mcpServers": {"i": {"command": "x", "env": {"GITHUB_PAT": "imported-env"}, "args": ["--token", "imported-arg"]}}}`)
	c := mustLoad(t, Options{File: write(t, dir, "config.yaml", `
secret: the-signing-secret
store: postgres://db/x?password=in-store&sslmode=disable
keys: [{name: operator, key: the-key-of-an-operator}]
consul: {token: consul-token, token_file: , datacenter: frankfurt}
import: [mcp.json]
nodes:
  - url: https://example.com/${HOOK_TOKEN}/mcp?api_key=in-query&region=europe-west
    headers: {Authorization: Bearer in-header, X-Tenant: "${TENANT}", Accept-Language: english}
    oauth: {client_id: public-name, client_secret: oauth-secret, token_url: "https://example.com/token"}
  - {id: a, command: x, args: [--api-key=in-args, --mode, verbose], env: {DB_PASSWORD: in-env, LOG_LEVEL: warning, MAX_TOKENS: "1000000"}}
  - {id: b, openapi: {spec: s.yaml, auth: {api_key: {name: X-Api-Key, value: openapi-key}}}}
  - {id: c, vectorstore: {api_key: vector-key}}
`)})
	equal(t, slices.Sorted(slices.Values(c.Secrets())), []string{
		"Bearer in-header", "consul-token", "from-mcp-api-key-variable", "from-variable", "imported-arg", "imported-env",
		"in-a-path", "in-args", "in-env", "in-header", "in-query", "in-store", "oauth-secret", "openapi-key",
		"the-key-of-an-operator", "the-signing-secret", "vector-key",
	})
}
