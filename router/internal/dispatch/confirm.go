package dispatch

import (
	"fmt"

	"mcpedge/nodes"
	"mcpedge/router/internal/call"
	"mcpedge/router/internal/catalog"
	"mcpedge/router/internal/wire"
)

const (
	confirmationKey = "dev.mcpedge/confirm"
	// maxShownArguments bounds the arguments in a request for confirmation.
	maxShownArguments = 8 << 10
)

// confirm returns the question to put to the user, if the call needs their
// consent and does not have it yet, or fails if they have withheld it.
func (c *conversation) confirm() (question *wire.Message, err error) {
	node, tool := c.target.Node, c.target.Tool
	if c.state.Confirmed || !c.state.Confirming && !c.dispatcher.options.Guard.NeedsConfirmation(node.ID, tool.Name, tool.Destructive) {
		return nil, nil
	}
	if answer := c.answers.Get(confirmationKey); c.state.Confirming && answer != nil {
		if answer.Get("action").Text() != "accept" {
			return nil, call.Errorf(nodes.NotConfirmed, "The user did not confirm the call of %s on %s", tool.Name, node.ID)
		}
		c.state.Confirming, c.answers = false, nil
		return nil, nil
	}
	if !c.request.Capabilities.Has(call.FormElicitation) {
		return nil, call.Errorf(nodes.NotConfirmed,
			"The tool %s on %s needs the user's confirmation, and this client cannot ask for it (it lacks elicitation)", tool.Name, node.ID)
	}
	c.state = roundState{Confirming: true}
	return &wire.Message{Result: wire.ObjectOf(map[string]any{
		"resultType": "input_required",
		"inputRequests": map[string]any{confirmationKey: map[string]any{
			"method": "elicitation/create",
			"params": map[string]any{
				"message":         fmt.Sprintf("Allow the tool %q on the node %q to run with these arguments?\n\n%s", tool.Name, node.ID, c.shownArguments()),
				"requestedSchema": wire.Value(`{"type":"object","properties":{}}`),
			},
		}},
	})}, nil
}

func (c *conversation) shownArguments() string {
	arguments := c.request.Params.Value()
	if c.request.Method == "tools/call" {
		arguments = c.request.Params.Get("arguments")
	}
	text := string(arguments.Compact())
	if len(text) > maxShownArguments {
		return fmt.Sprintf("%s\n\n(The arguments are %d bytes long; the rest is not shown.)", catalog.Clip(text, maxShownArguments), len(text))
	}
	return text
}
