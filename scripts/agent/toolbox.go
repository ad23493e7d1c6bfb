package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/openai/openai-go/v3"
)

// maxToolName is the longest function name that the chat API takes.
const maxToolName = 64

// A toolbox offers the tools of several MCP servers to a model.
type toolbox struct {
	sessions     []*mcp.ClientSession
	instructions []string
	offered      []openai.ChatCompletionToolUnionParam
	routes       map[string]route // by offered name
}

type route struct {
	session *mcp.ClientSession
	tool    string
}

func (t *toolbox) connect(ctx context.Context, servers map[string]server) error {
	client := mcp.NewClient(&mcp.Implementation{Name: "mcpedge-agent", Version: "1"}, nil)
	t.routes = map[string]route{}
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		session, err := client.Connect(ctx, servers[name].transport(ctx), nil)
		if err != nil {
			return fmt.Errorf("connect to %s (is it running?): %w", name, err)
		}
		t.sessions = append(t.sessions, session)
		t.instructions = append(t.instructions, session.InitializeResult().Instructions)
		prefix := ""
		if len(servers) > 1 {
			prefix = name + "__"
		}
		for tool, err := range session.Tools(ctx, nil) {
			if err != nil {
				return fmt.Errorf("list the tools of %s: %w", name, err)
			}
			t.offer(prefix+tool.Name, session, tool)
		}
	}
	return nil
}

var notInToolName = regexp.MustCompile(`[^a-zA-Z0-9_-]`)

func (t *toolbox) offer(name string, session *mcp.ClientSession, tool *mcp.Tool) {
	name = notInToolName.ReplaceAllString(name, "_")
	if _, taken := t.routes[name]; taken || len(name) > maxToolName {
		name = fmt.Sprintf("%.*s_%d", maxToolName-8, name, len(t.offered))
	}
	t.routes[name] = route{session, tool.Name}
	schema, _ := tool.InputSchema.(map[string]any)
	t.offered = append(t.offered, openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{
		Name: name, Description: openai.String(tool.Description), Parameters: schema,
	}))
}

// call returns what the model should read. A failure is text too, so that the
// model can put it right.
func (t *toolbox) call(ctx context.Context, name, arguments string) string {
	to, known := t.routes[name]
	if !known {
		return fmt.Sprintf("Error: there is no tool %s. The tools are %v.", name, slices.Sorted(maps.Keys(t.routes)))
	}
	raw := json.RawMessage(cmp.Or(strings.TrimSpace(arguments), "{}"))
	if !json.Valid(raw) {
		return "Error: the arguments are not valid JSON."
	}
	result, err := to.session.CallTool(ctx, &mcp.CallToolParams{Name: to.tool, Arguments: raw})
	if err != nil {
		return "Error: " + err.Error()
	}
	if result.IsError {
		return "Error: " + textOf(result)
	}
	return textOf(result)
}

func textOf(result *mcp.CallToolResult) string {
	var parts []string
	for _, block := range result.Content {
		switch block := block.(type) {
		case *mcp.TextContent:
			parts = append(parts, block.Text)
		case *mcp.ResourceLink:
			parts = append(parts, block.URI)
		case *mcp.EmbeddedResource:
			if block.Resource != nil {
				parts = append(parts, cmp.Or(block.Resource.Text, block.Resource.URI))
			}
		default:
			parts = append(parts, "[an image or sound, which this agent cannot pass on]")
		}
	}
	if len(parts) == 0 {
		structured, _ := json.Marshal(result.StructuredContent) // it came from JSON
		return string(structured)
	}
	return strings.Join(parts, "\n")
}

func (t *toolbox) close() {
	for _, session := range t.sessions {
		_ = session.Close()
	}
}

func (s server) transport(ctx context.Context) mcp.Transport {
	if s.Command == "" {
		// A redirect would take the headers to another host.
		stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		return &mcp.StreamableClientTransport{Endpoint: s.URL, HTTPClient: &http.Client{Transport: withHeaders(s.Headers), CheckRedirect: stay}}
	}
	command := exec.CommandContext(ctx, s.Command, s.Args...)
	command.Env, command.Stderr = os.Environ(), os.Stderr
	for name, value := range s.Env {
		command.Env = append(command.Env, name+"="+value)
	}
	return &mcp.CommandTransport{Command: command}
}

type withHeaders map[string]string

func (h withHeaders) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	for name, value := range h {
		request.Header.Set(name, value)
	}
	return http.DefaultTransport.RoundTrip(request)
}
