package main

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"mcpedge/router/internal/pin"
	"mcpedge/router/internal/wire"
)

func pinsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "pins [NODE]", Short: "Show the withheld tools of pinned nodes, and how they changed", Args: cobra.MaximumNArgs(1)}
	gateway, asJSON := newClient(cmd), addJSONFlag(cmd)
	cmd.ValidArgsFunction = gateway.completeNodeIDs
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		listing, err := gateway.api(cmd.Context(), http.MethodGet, "/api/pins?"+url.Values{"node_id": args}.Encode(), nil)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), listing)
		}
		var changes []pin.Change
		if err := listing.Get("pending").Decode(&changes); err != nil {
			return err
		}
		printChanges(cmd.OutOrStdout(), changes)
		return nil
	}
	cmd.AddCommand(approveCommand(gateway))
	return cmd
}

func printChanges(w io.Writer, changes []pin.Change) {
	if len(changes) == 0 {
		fmt.Fprintln(w, "No tool is withheld.")
	}
	for _, change := range changes {
		fmt.Fprintf(w, "%s: %s tool %+q\n%sTo approve: mcpedge pins approve %[1]s %[5]s\n\n",
			change.Node, change.Kind, change.Tool, printable(change.Diff), change.Digest)
	}
}

func approveCommand(gateway *client) *cobra.Command {
	cmd := &cobra.Command{Use: "approve NODE DIGEST...", Short: "Approve the definitions with these digests", Args: cobra.MinimumNArgs(2)}
	keep := cmd.Flags().Bool("keep", false, "leave the tools' earlier definitions approved too")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		approval := pin.Approval{Node: args[0], Digests: args[1:], Keep: *keep}
		reply, err := gateway.api(cmd.Context(), http.MethodPost, "/api/pins/approve", wire.Marshal(approval))
		if err != nil {
			return err
		}
		var names []string
		for name := range reply.Get("approved").Elements() {
			names = append(names, printable(name.Text()))
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Approved on %s: %s\n", args[0], strings.Join(names, ", "))
		return nil
	}
	return cmd
}
