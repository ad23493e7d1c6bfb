package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"mcpedge/router/internal/catalog"
	"mcpedge/router/internal/wire"
)

func toolsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "tools NODE", Short: "List a node's tools", Args: cobra.ExactArgs(1)}
	gateway, asJSON := newClient(cmd), addJSONFlag(cmd)
	cmd.ValidArgsFunction = gateway.completeNodeIDs
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		tools, err := gateway.listAll(cmd.Context(), "list_node_tools", map[string]any{"node_id": args[0], "detail": "full"}, "tools")
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), map[string]any{"node_id": args[0], "tools": tools})
		}
		var rows [][]string
		for _, tool := range tools {
			rows = append(rows, []string{tool.Get("name").Text(), argumentNames(tool), catalog.Summary(tool.Get("description").Text())})
		}
		return printTable(cmd.OutOrStdout(), []string{"TOOL", "ARGUMENTS", "DESCRIPTION"}, rows)
	}
	return cmd
}

// argumentNames lists a tool's arguments, the optional ones with a question mark.
func argumentNames(tool wire.Value) string {
	const width = 48
	var required, names []string
	for name := range tool.Get("inputSchema", "required").Elements() {
		required = append(required, name.Text())
	}
	for name := range tool.Get("inputSchema", "properties").Members() {
		if !slices.Contains(required, name) {
			names = append(names, name+"?")
		}
	}
	return catalog.Clip(strings.Join(append(required, names...), " "), width)
}
