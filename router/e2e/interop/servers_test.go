//go:build external

package interop_test

import (
	"net/url"
	"path/filepath"
	"testing"
)

var transports = []string{"stdio", "http", "sse"}

// everything returns the config for the TypeScript SDK's reference server.
// Its tool gzip-file-as-resource must not be called: it fetches a URL.
func everything(t *testing.T, transport string) string {
	script := installed(t, "@modelcontextprotocol/server-everything/dist/index.js")
	if transport == "stdio" {
		return onPath(t, "node", script, "stdio").config()
	}
	preload := url.URL{Scheme: "file", Path: filepath.ToSlash(absolute(t, "peers/loopback.js"))}
	mode, port := map[string]string{"http": "streamableHttp", "sse": "sse"}[transport], freePort(t)
	return urlConfig(onPath(t, "node", "--import", preload.String(), script, mode).serve(t, port, "PORT="+port) + pathOf(transport))
}

// python returns the config for a server on the Python SDK.
func python(t *testing.T, transport string) string {
	server := onPath(t, "python", absolute(t, "peers/server.py"), transport)
	if transport == "stdio" {
		return server.config()
	}
	port := freePort(t)
	return urlConfig(append(server, port).serve(t, port) + pathOf(transport))
}

func pathOf(transport string) string {
	if transport == "sse" {
		return "/sse"
	}
	return "/mcp"
}
