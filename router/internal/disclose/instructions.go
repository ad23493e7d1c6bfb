package disclose

import (
	"fmt"
	"strings"

	"mcpedge/router/internal/dispatch"
)

const maxInstructions = 1 << 10

const twoSteps = `This gateway stands in front of many MCP servers, called nodes. To use their tools:
1. list_nodes with a query (the task in a few words) gives the best tools with their input schemas.
2. call_node_tool with node_id, tool_name and arguments runs one.
list_node_tools shows all that one node has.`

// instructions teaches the two steps, and names as many nodes as fit, so that
// a model knows what there is to look for.
func instructions(view dispatch.View) string {
	const roomForRest = len(", and 1000000 more")
	var text strings.Builder
	text.WriteString(twoSteps)
	separator, unnamed := "\nNodes: ", 0
	for node := range view.Nodes("") {
		if unnamed > 0 || text.Len()+len(separator)+len(node.ID)+roomForRest > maxInstructions {
			unnamed++
			continue
		}
		text.WriteString(separator + node.ID)
		separator = ", "
	}
	if unnamed > 0 {
		fmt.Fprintf(&text, "%sand %d more", separator, unnamed)
	}
	return text.String()
}
