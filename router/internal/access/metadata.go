package access

import (
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

const metadataPath = "/.well-known/oauth-protected-resource"

// describeResource returns the document of RFC 9728, and the URL where its
// section 3.1 has clients look for it.
func describeResource(cfg OAuth) (metadata oauthex.ProtectedResourceMetadata, location string) {
	scopes := slices.Clone(cfg.Scopes)
	for _, grant := range cfg.Grants {
		if grant.Claim == scopeClaim && isScope(grant.Value) && !strings.Contains(grant.Value, "*") && !slices.Contains(scopes, grant.Value) {
			scopes = append(scopes, grant.Value)
		}
	}
	resource, _ := url.Parse(cfg.Resource) // Checked with the config.
	return oauthex.ProtectedResourceMetadata{
		Resource:               cfg.Resource,
		AuthorizationServers:   []string{cfg.Issuer},
		ScopesSupported:        scopes,
		BearerMethodsSupported: []string{"header"},
		ResourceName:           "mcpedge",
	}, resource.Scheme + "://" + resource.Host + metadataPath + strings.TrimSuffix(resource.EscapedPath(), "/")
}

// ServeMetadata tells clients where to get a token. Without OAuth it answers 404.
func (g *Guard) ServeMetadata(w http.ResponseWriter, r *http.Request) {
	tokens := g.policy.Load().tokens
	switch {
	case tokens == nil:
		http.NotFound(w, r)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "Method not allowed", http.StatusMethodNotAllowed)
	default:
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(tokens.metadata)
	}
}
