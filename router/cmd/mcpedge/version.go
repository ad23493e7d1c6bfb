package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"mcpedge/router/internal/version"
)

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			fmt.Fprintf(cmd.OutOrStdout(), "mcpedge %s (%s/%s, %s)\n", version.Number, runtime.GOOS, runtime.GOARCH, runtime.Version())
		},
	}
}
