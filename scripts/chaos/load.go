//go:build unix

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcpedge/nodes"
)

const (
	callInterval = 10 * time.Millisecond
	// callDeadline is well past all that the gateways' timeouts allow a call.
	callDeadline       = 15 * time.Second
	maxIdleConnections = 256
)

// A call is what one client saw of one numbered call.
type call struct {
	number     int
	start, end time.Time
	// answer is the number that came back, if problem is empty.
	answer  int
	problem string
	// failure is the gateway's account of the problem, if it gave one.
	failure nodes.Failure
	hung    bool
}

// A load makes calls at a steady rate, however long they take.
type load struct {
	sessions []*mcp.ClientSession
	done     chan struct{}
	running  sync.WaitGroup
	calls    []*call
}

// startLoad uses several clients, old and new, whose request IDs collide.
func startLoad(ctx context.Context, url string) (*load, error) {
	l := &load{done: make(chan struct{})}
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: maxIdleConnections}}
	for _, revision := range []string{"2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28", "2026-07-28"} {
		session, err := mcp.NewClient(&mcp.Implementation{Name: "chaos", Version: "1.0.0"}, nil).Connect(ctx,
			&mcp.StreamableClientTransport{Endpoint: url, HTTPClient: client, DisableStandaloneSSE: true, MaxRetries: -1},
			&mcp.ClientSessionOptions{ProtocolVersion: revision})
		if err != nil {
			return nil, fmt.Errorf("connect in revision %s: %w", revision, err)
		}
		l.sessions = append(l.sessions, session)
	}
	l.running.Go(func() { l.run(ctx) })
	return l, nil
}

func (l *load) run(ctx context.Context) {
	ticker := time.NewTicker(callInterval)
	defer ticker.Stop()
	for number := 1; ; number++ {
		select {
		case <-l.done:
			return
		case <-ticker.C:
		}
		c := &call{number: number}
		l.calls = append(l.calls, c)
		l.running.Go(func() { c.make(ctx, l.sessions[number%len(l.sessions)]) })
	}
}

// stop waits for the calls in flight, and returns all calls.
func (l *load) stop() []*call {
	close(l.done)
	l.running.Wait()
	for _, session := range l.sessions {
		session.Close()
	}
	return l.calls
}

func (c *call) make(ctx context.Context, session *mcp.ClientSession) {
	ctx, cancel := context.WithTimeout(ctx, callDeadline)
	defer cancel()
	c.start = time.Now()
	result, err := session.CallTool(ctx, &mcp.CallToolParams{
		Name:      "call_node_tool",
		Arguments: map[string]any{"node_id": serviceName, "tool_name": toolName, "arguments": numbered{c.number}},
	})
	c.end, c.hung = time.Now(), errors.Is(ctx.Err(), context.DeadlineExceeded)
	if err == nil {
		err = c.read(result)
	}
	if err != nil {
		c.problem = err.Error()
	}
}

func (c *call) read(result *mcp.CallToolResult) error {
	if result.IsError {
		content, _ := json.Marshal(result.Content)
		return errors.Join(fmt.Errorf("%s", content), convert(result.Meta[nodes.FailureKey], &c.failure))
	}
	var answer numbered
	err := convert(result.StructuredContent, &answer)
	c.answer = answer.Number
	return err
}

func convert(decoded, into any) error {
	encoded, err := json.Marshal(decoded)
	if err != nil {
		return err
	}
	return json.Unmarshal(encoded, into)
}
