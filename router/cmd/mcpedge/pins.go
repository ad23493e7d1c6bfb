package main

import "github.com/spf13/cobra"

func pinsCommand() *cobra.Command { return &cobra.Command{Use: "pins"} }
