package main

import "github.com/spf13/cobra"

func gitCommand() *cobra.Command { return &cobra.Command{Use: "git"} }
