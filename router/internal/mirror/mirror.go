// Package mirror serves one node as a whole MCP server, under the same rules
// as the three tools.
package mirror

import (
	"context"
	"errors"
	"strings"

	"mcpedge/router/internal/call"
	"mcpedge/router/internal/catalog"
	"mcpedge/router/internal/dispatch"
	"mcpedge/router/internal/pool"
	"mcpedge/router/internal/version"
	"mcpedge/router/internal/wire"
)

// Mirrors makes the services of single nodes.
type Mirrors struct {
	dispatcher    *dispatch.Dispatcher
	subscriptions subscriptions
}

// New returns the mirrors of a dispatcher's nodes.
func New(dispatcher *dispatch.Dispatcher) *Mirrors { return &Mirrors{dispatcher: dispatcher} }

// Of returns the service of one node, which need not exist.
func (m *Mirrors) Of(nodeID string) call.Service { return mirror{m, nodeID} }

// Wait returns when the subscriptions of sessions that have ended are gone.
func (m *Mirrors) Wait() { m.subscriptions.tasks.Wait() }

type mirror struct {
	*Mirrors
	nodeID string
}

func (m mirror) node(request *call.Request) (*pool.Node, error) {
	if node := m.dispatcher.View(request).Node(m.nodeID); node != nil {
		return node, nil
	}
	return nil, wire.Errorf(wire.CodeInvalidParams, "there is no node %.100q", m.nodeID)
}

// Describe tells what the node says of itself, without waking a stopped one.
func (m mirror) Describe(ctx context.Context, request *call.Request) (call.Description, error) {
	_, description, err := m.dispatcher.View(request).Await(ctx, m.nodeID)
	if errors.Is(err, dispatch.ErrUnknownNode) {
		_, err = m.node(request)
	}
	if err != nil {
		return description, err
	}
	// Tasks are not routed, so they must not be offered.
	capabilities, _ := description.Capabilities.Object() // one that is too wide offers nothing
	extensions, _ := capabilities.Get("extensions").Object()
	capabilities = capabilities.Without("tasks").WithObject("extensions", extensions.Without("io.modelcontextprotocol/tasks"))
	if description.Capabilities = capabilities.Value(); !description.Capabilities.IsObject() {
		description.Capabilities = wire.EmptyObject
	}
	if !description.ServerInfo.IsObject() {
		description.ServerInfo = version.Implementation
	}
	return description, nil
}

// PrefersEvents is true, as it is of the SDKs' servers that a mirror stands in for.
func (mirror) PrefersEvents() bool { return true }

func (m mirror) Serve(ctx context.Context, request *call.Request) (*wire.Message, error) {
	node, err := m.node(request)
	if err != nil {
		return nil, err
	}
	view := m.dispatcher.View(request)
	switch request.Method {
	case "tools/call":
		return m.callTool(ctx, request)
	case "tools/list":
		return m.listTools(ctx, node, request)
	}
	entry := entryFor(request, view.AllowsAll(node))
	switch {
	case entry == nil || !view.Allows(node, entry):
		return nil, wire.MethodNotFound(request.Method)
	case request.Method == "resources/subscribe":
		return m.subscriptions.add(ctx, m, request)
	case request.Method == "resources/unsubscribe":
		return m.subscriptions.remove(m, request)
	}
	return m.dispatcher.Forward(ctx, dispatch.Target{Node: node, Tool: entry}, request)
}

// entryFor returns the entry whose rules a request falls under, or nil. What
// a method of the node's own invention does is unknown, so it takes full rights.
func entryFor(request *call.Request, allowsAll bool) *catalog.Tool {
	switch method := request.Method; {
	case method == "resources/templates/list":
		return catalog.EntryFor("resources/list")
	case method == "resources/subscribe" || method == "resources/unsubscribe":
		return catalog.EntryFor("resources/read")
	case method == "completion/complete" && request.Params.Get("ref").Get("type").Text() == "ref/prompt":
		return catalog.EntryFor("prompts/get")
	case method == "completion/complete":
		return catalog.EntryFor("resources/read")
	case catalog.EntryFor(method) != nil:
		return catalog.EntryFor(method)
	case allowsAll && !hasReservedPrefix(method):
		return &catalog.Tool{Name: "other", Method: method}
	}
	return nil
}

// hasReservedPrefix also keeps a node that ignores letter case from running
// "Tools/Call" unchecked.
func hasReservedPrefix(method string) bool {
	group, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(method)), "/")
	switch group {
	case "tools", "resources", "prompts", "tasks", "initialize", "notifications", "logging", "subscriptions", "server":
		return true
	}
	return false
}

func (m mirror) Listen(ctx context.Context, request *call.Request, listener *call.Listener) error {
	node, err := m.node(request)
	if err != nil {
		return err
	}
	view, allowed := m.dispatcher.View(request), *listener
	allowed.Prompts = allowed.Prompts && view.Allows(node, catalog.EntryFor("prompts/list"))
	allowed.Resources = allowed.Resources && view.Allows(node, catalog.EntryFor("resources/list"))
	if !view.Allows(node, catalog.EntryFor("resources/read")) {
		allowed.URIs = nil
	}
	return node.Listen(ctx, request, &allowed)
}
