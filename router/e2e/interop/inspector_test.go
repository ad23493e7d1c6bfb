//go:build external

package interop_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "mcpedge/router/internal/gatewaytest"
	"mcpedge/router/internal/wire"
)

// inspect runs the Inspector's command line on a target, and returns the result that it prints.
func inspect(t *testing.T, target []string, era string, args ...string) wire.Value {
	t.Helper()
	inspector := installed(t, "@modelcontextprotocol/inspector/clients/launcher/build/index.js")
	output, err := onPath(t, "node", slices.Concat([]string{inspector, "--cli"}, target, []string{"--protocol-era", era}, args)...).run(t)
	Must(t, err)
	result, err := wire.Validate(output, 100)
	Must(t, err)
	return result
}

func TestInspector(t *testing.T) {
	config := everything(t, "stdio")
	url, file := Start(t, config).URL+"/mcp", filepath.Join(t.TempDir(), "config.yaml")
	WriteFile(t, file, config)
	targets := map[string][]string{
		"http":  {url},
		"stdio": {Binary(t), "stdio", "-e", "MCPEDGE_CONFIG=" + file},
	}
	for _, era := range []string{"legacy", "modern"} {
		for transport, target := range targets {
			t.Run(era+" over "+transport, func(t *testing.T) {
				var names []string
				// With --strict, a schema that some model provider would reject is an error.
				for tool := range inspect(t, target, era, "--method", "tools/list", "--strict").Get("tools").Elements() {
					names = append(names, tool.Get("name").Text())
				}
				Equal(t, "tools", strings.Join(names, " "), threeTools)
				result := inspect(t, target, era, "--method", "tools/call", "--tool-name", "call_node_tool",
					"--tool-arg", "node_id=n", "tool_name=get-sum", `arguments={"a":2,"b":3}`)
				Contains(t, string(result), "is 5")
				Equal(t, "the result is modern", result.Get("_meta").Get(wire.MetaServerInfo) != nil, era == "modern")
			})
		}
		t.Run(era+" with one node whole", func(t *testing.T) {
			whole := []string{url + "?name=n", "--transport", "http"}
			Contains(t, string(inspect(t, whole, era, "--method", "tools/call", "--tool-name", "echo", "--tool-arg", "message=hi")), "Echo: hi")
			Contains(t, string(inspect(t, whole, era, "--method", "resources/read", "--uri", "demo://resource/dynamic/text/2")), "Resource 2")
			Contains(t, string(inspect(t, whole, era, "--method", "prompts/list")), "args-prompt")
		})
	}
}
