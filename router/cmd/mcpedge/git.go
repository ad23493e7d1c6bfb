package main

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"mcpedge/nodes/gitrepo"
	"mcpedge/router/internal/wire"
)

func gitCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "git", Short: "Register servers from git with a running gateway"}
	gateway := newClient(cmd)
	cmd.AddCommand(gitAddCommand(gateway), gitShowCommand(gateway), gitRemoveCommand(gateway))
	return cmd
}

func gitAddCommand(gateway *client) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add NAME REPO [-- ARGS...]",
		Short: "Register a server, or move it to the commit that its ref names now",
		Args:  cobra.MinimumNArgs(2),
	}
	var r gitrepo.Registration
	flags := cmd.Flags()
	flags.StringVar(&r.Description, "description", "", "what the server is for")
	flags.StringVar(&r.Git.Ref, "ref", "", "branch, tag or commit (default the repository's default branch)")
	flags.StringVar(&r.Git.Dir, "dir", "", "the project's folder within the repository")
	flags.StringVar(&r.Git.Entrypoint, "entrypoint", "", "the script or Go package to run")
	flags.StringVar(&r.Git.Runtime, "runtime", "", "python, node or go (default by the project's files)")
	flags.StringSliceVar(&r.Git.Network, "network", nil, "hosts that the server may reach")
	flags.StringSliceVar(&r.Git.Build.Network, "build-network", nil, "hosts that the build may reach")
	env := flags.StringArray("env", nil, "NAME=VALUE for the server, or NAME to pass on your own")
	buildEnv := flags.StringArray("build-env", nil, "the same for the build")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		r.Name, r.Git.Repo, r.Git.Args = args[0], args[1], args[2:]
		if r.Git.Env, err = gitVariables(*env); err != nil {
			return err
		}
		if r.Git.Build.Env, err = gitVariables(*buildEnv); err != nil {
			return err
		}
		registered, err := gateway.api(cmd.Context(), http.MethodPost, "/api/nodes", wire.Marshal(r))
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "Registered %s at commit %.12s. `mcpedge logs %[1]s --follow` shows its build.\n",
			registered.Get("node_id").Text(), registered.Get("commit").Text())
		return err
	}
	return cmd
}

func gitVariables(settings []string) (map[string]string, error) {
	variables := map[string]string{}
	for _, setting := range settings {
		name, value, known := strings.Cut(setting, "=")
		if !known {
			if value, known = os.LookupEnv(name); !known {
				return nil, fmt.Errorf("the variable %s is not set; write NAME=VALUE", name)
			}
		}
		variables[name] = value
	}
	return variables, nil
}

func gitShowCommand(gateway *client) *cobra.Command {
	return &cobra.Command{
		Use: "show NAME", Short: "Print a server's registration as JSON", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			registered, err := gateway.api(cmd.Context(), http.MethodGet, "/api/nodes/"+url.PathEscape(args[0])+"/registration", nil)
			if err != nil {
				return err
			}
			return printJSON(cmd.OutOrStdout(), registered)
		},
	}
}

func gitRemoveCommand(gateway *client) *cobra.Command {
	return &cobra.Command{
		Use: "remove NAME", Aliases: []string{"delete"}, Short: "Remove a registered server", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			_, err := gateway.api(cmd.Context(), http.MethodDelete, "/api/nodes/"+url.PathEscape(args[0]), nil)
			return err
		},
	}
}
