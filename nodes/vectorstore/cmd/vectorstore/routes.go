package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcpedge/nodes"
)

const (
	maxRequest   = 32 << 20
	probeTimeout = 10 * time.Second
)

// routes serves the node to those who have the key, or to all if it is empty.
func routes(node *nodes.Hosted, key string) http.Handler {
	endpoint := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return node.Server }, &mcp.StreamableHTTPOptions{
		Stateless:                    true,
		MaxRequestBodyBytes:          maxRequest,
		PropagateRequestCancellation: true,
		// A key stops DNS rebinding as well, and lets a local proxy keep its Host.
		DisableLocalhostProtection: key != "",
	})
	mux := http.NewServeMux()
	mux.Handle("/mcp", requireKey(key, endpoint))
	mux.Handle("/mcp/{key...}", requireKey(key, endpoint))
	mux.HandleFunc("GET /health", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	// This one spends a request of the account's, so it needs the key too.
	mux.Handle("GET /ready", requireKey(key, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), probeTimeout)
		defer cancel()
		if err := node.Probe(ctx); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})))
	return http.NewCrossOriginProtection().Handler(mux)
}

func requireKey(key string, next http.Handler) http.Handler {
	want := sha256.Sum256([]byte(key))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var token string
		if scheme, rest, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
			token = strings.TrimSpace(rest)
		}
		got := sha256.Sum256([]byte(cmp.Or(strings.TrimSuffix(r.PathValue("key"), "/"), token)))
		if key != "" && subtle.ConstantTimeCompare(got[:], want[:]) != 1 {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "give the key as a bearer token, or use /mcp/{api-key}", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}
