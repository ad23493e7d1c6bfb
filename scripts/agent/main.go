// Command agent is a small tool-using chat client for mcpedge or any other MCP
// servers. With a prompt as its arguments it answers once; without, it chats.
//
//	go run ./scripts/agent "What is 17 times 23?"
//	go run ./scripts/agent -config mcp_config.json
package main

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
)

const maxPromptBytes = 1 << 20

func main() {
	config := flag.String("config", "", "`file` of MCP servers, like mcp_config.example.json; the default is the one at MCP_URL")
	flag.Parse()
	if err := run(context.Background(), *config, strings.Join(flag.Args(), " "), os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "agent:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, config, prompt string, in io.Reader, out io.Writer) error {
	s, err := readSettings(config)
	if err != nil {
		return err
	}
	tools := &toolbox{}
	defer tools.close()
	if err := tools.connect(ctx, s.servers); err != nil {
		return err
	}
	c := newChat(s, tools, out)
	if prompt != "" {
		return c.ask(ctx, prompt)
	}

	c.print("%d tools ready. Type a request, or exit.\n> ", len(tools.offered))
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, maxPromptBytes)
	for ; lines.Scan(); c.print("> ") {
		switch line := strings.TrimSpace(lines.Text()); strings.ToLower(line) {
		case "":
		case "exit", "quit":
			return nil
		default:
			if err := c.ask(ctx, line); err != nil {
				c.print("error: %v\n", err)
			}
		}
	}
	return lines.Err()
}
