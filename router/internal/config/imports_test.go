package config

import (
	"strings"
	"testing"
)

func TestImportsFromSeveralFiles(t *testing.T) {
	dir := t.TempDir()
	first := write(t, dir, "a.json", "\ufeff"+`{"mcpServers": {
	  "same": {"command": "x"}, "clash": {"command": "first"}, "broken": {}, "unwanted": {"command": "x"},
	  "gateway": {"url": "http://localhost:9999/mcp"}}}`)
	second := write(t, dir, "b.json", `{"servers": {"same": {"command": "x"}, "Clash": {"command": "second"}, "new": {"url": "http://localhost:8787/mcp"}}}`)
	c := mustLoad(t, Options{Listen: "9999", File: write(t, dir, "config.yaml", "import: [a.json, b.json]\nnodes: [{id: unwanted, disabled: true}]")})
	equal(t, idsOf(c.Imported()), "clash same new")
	equal(t, commandOf(c.Imported()[0]).Path, "first")
	equal(t, c.Warnings(), []string{
		first + `: broken: left out: it has neither "command" nor "url"`,
		second + ": Clash: left out: its ID clash is taken by " + first + ": clash, which differs; rename one of them to serve both",
	})
	contains(t, strings.Join(c.Skipped(), "\n"), "gateway: it is this gateway", "unwanted: nodes disables its ID", "same: it is the same as")
}

func TestABrokenClientFileIsExplainedAsJSON(t *testing.T) {
	file := write(t, t.TempDir(), "mcp.json", "{\"mcpServers\": {\n\"a\": {} \"b\": {}}}")
	_, err := Load(Options{File: file})
	contains(t, errorText(t, err), file+": line 2, column 9: not valid JSON")
}

func TestWhichURLsAreTheGateways(t *testing.T) {
	c := mustParse(t, "listen: ':9000'\nauth: none\nbase_path: /gw\nallowed_hosts: [mcp.example.com]")
	for rawURL, want := range map[string]bool{
		"http://localhost:9000/gw/mcp":             true,
		"http://127.0.0.1:9000/gw/mcp?name=a":      true,
		"http://[::1]:9000/gw/mcp/key":             true,
		"https://MCP.example.com/gw/mcp":           true,
		"https://mcp.example.com/gw/mcp/key":       true,
		"https://mcp.example.com/other/mcp":        false,
		"http://mcp.example.com:8001/gw/mcp":       false,
		"http://localhost:9001/gw/mcp":             false,
		"http://elsewhere.example.com:9000/gw/mcp": false,
	} {
		if c.isOwnURL(rawURL) != want {
			t.Errorf("%s: want %v", rawURL, want)
		}
	}
}
