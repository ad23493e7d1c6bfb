// Package gitrepo fetches an MCP server from git, builds it and runs it confined.
package gitrepo
