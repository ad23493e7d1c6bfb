package main

import "github.com/spf13/cobra"

func keyCommand() *cobra.Command { return &cobra.Command{Use: "key"} }
