package main

import "github.com/spf13/cobra"

func searchCommand() *cobra.Command { return &cobra.Command{Use: "search"} }
