// Package text is a sample MCP server that measures and changes text.
package text

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const instructions = "Text tools: count words and lines, change letter case, find and replace, and compute a SHA-256 checksum."

// maxResult keeps a replacement from multiplying a short text into a huge one.
const maxResult = 4 << 20

// New returns the server. It keeps no state.
func New() *mcp.Server {
	server := mcp.NewServer(
		&mcp.Implementation{Name: "text", Title: "Text", Version: "1.0.0"},
		&mcp.ServerOptions{Instructions: instructions},
	)
	mcp.AddTool(server, tool("text_count", "Count the characters, words and lines of a text."), count)
	mcp.AddTool(server, tool("text_upper", "Convert a text to upper case."), convert(strings.ToUpper))
	mcp.AddTool(server, tool("text_lower", "Convert a text to lower case."), convert(strings.ToLower))
	mcp.AddTool(server, tool("text_replace", "Replace every occurrence of a string in a text."), replace)
	mcp.AddTool(server, tool("text_sha256", "Compute the SHA-256 checksum of a text, in hexadecimal."), convert(checksum))
	return server
}

func tool(name, description string) *mcp.Tool {
	return &mcp.Tool{Name: name, Description: description, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}
}

type passage struct {
	Text string `json:"text" jsonschema:"the text"`
}

type counts struct {
	Characters int `json:"characters"`
	Words      int `json:"words"`
	Lines      int `json:"lines"`
}

func count(_ context.Context, _ *mcp.CallToolRequest, in passage) (*mcp.CallToolResult, counts, error) {
	found := counts{Characters: utf8.RuneCountInString(in.Text)}
	for line := range strings.Lines(in.Text) {
		found.Lines++
		found.Words += len(strings.Fields(line))
	}
	return nil, found, nil
}

func convert(change func(string) string) mcp.ToolHandlerFor[passage, passage] {
	return func(_ context.Context, _ *mcp.CallToolRequest, in passage) (*mcp.CallToolResult, passage, error) {
		return nil, passage{change(in.Text)}, nil
	}
}

func checksum(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

type replacement struct {
	Text string `json:"text" jsonschema:"the text"`
	Old  string `json:"old" jsonschema:"the string to find, taken literally"`
	New  string `json:"new" jsonschema:"what to put in its place"`
}

func replace(_ context.Context, _ *mcp.CallToolRequest, in replacement) (*mcp.CallToolResult, passage, error) {
	growth := int64(strings.Count(in.Text, in.Old)) * int64(len(in.New)-len(in.Old))
	if int64(len(in.Text))+growth > maxResult {
		return nil, passage{}, fmt.Errorf("the result would be longer than %d bytes", maxResult)
	}
	return nil, passage{strings.ReplaceAll(in.Text, in.Old, in.New)}, nil
}
