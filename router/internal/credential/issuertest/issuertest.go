// Package issuertest is a strict OAuth issuer for tests, with a node that it protects.
package issuertest

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"

	"golang.org/x/oauth2"
)

// The client that is registered from the start.
const (
	ClientID     = "gateway"
	ClientSecret = "planted-client-secret"
)

// Issuer checks PKCE, the client and the resource, and rotates refresh tokens.
// Spending one twice ends the sign-in.
type Issuer struct {
	// URL is the issuer's, and NodeURL that of the node, on another origin.
	URL, NodeURL string

	mu       sync.Mutex
	lifetime int
	redirect string
	codes    map[string]url.Values
	access   map[string]bool
	refresh  string
	requests []url.Values
}

// Start serves the issuer, and node behind its tokens, until the test ends.
func Start(t testing.TB, node http.Handler) *Issuer {
	i := &Issuer{lifetime: 3600, codes: map[string]url.Values{}, access: map[string]bool{}}
	issuer, protected := http.NewServeMux(), http.NewServeMux()
	issuer.HandleFunc("GET /.well-known/oauth-authorization-server", i.metadata)
	issuer.HandleFunc("POST /register", i.register)
	issuer.HandleFunc("GET /authorize", i.authorize)
	issuer.HandleFunc("POST /token", i.token)
	protected.HandleFunc("GET /about", func(w http.ResponseWriter, _ *http.Request) {
		respond(w, http.StatusOK, map[string]any{"resource": i.NodeURL, "authorization_servers": []string{i.URL}, "scopes_supported": []string{"tools"}})
	})
	protected.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		if i.Accepts(r.Header.Get("Authorization")) {
			node.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="http://`+r.Host+`/about"`)
		w.WriteHeader(http.StatusUnauthorized)
	})
	issuerServer, nodeServer := httptest.NewServer(issuer), httptest.NewServer(protected)
	t.Cleanup(issuerServer.Close)
	t.Cleanup(nodeServer.Close)
	i.URL, i.NodeURL = issuerServer.URL, nodeServer.URL+"/mcp"
	return i
}

// Accepts reports whether an Authorization header holds a live token.
func (i *Issuer) Accepts(authorization string) bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.access[authorization]
}

// SetLifetime sets the expires_in of later tokens.
func (i *Issuer) SetLifetime(seconds int) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.lifetime = seconds
}

// Revoke ends every access token, and the refresh token too if asked.
func (i *Issuer) Revoke(refreshToo bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	clear(i.access)
	if refreshToo {
		i.refresh = ""
	}
}

// Requests returns the forms that the token endpoint has received.
func (i *Issuer) Requests() []url.Values {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.requests
}

func (i *Issuer) metadata(w http.ResponseWriter, _ *http.Request) {
	respond(w, http.StatusOK, map[string]any{
		"issuer": i.URL, "authorization_endpoint": i.URL + "/authorize", "token_endpoint": i.URL + "/token", "registration_endpoint": i.URL + "/register",
		"code_challenge_methods_supported": []string{"S256"}, "scopes_supported": []string{"tools", "offline_access"},
		"token_endpoint_auth_methods_supported": []string{"client_secret_basic", "none"}, "authorization_response_iss_parameter_supported": true,
	})
}

func (i *Issuer) register(w http.ResponseWriter, r *http.Request) {
	var client struct {
		Redirects []string `json:"redirect_uris"`
	}
	if err := json.NewDecoder(r.Body).Decode(&client); err != nil || len(client.Redirects) != 1 {
		respond(w, http.StatusBadRequest, map[string]any{"error": "invalid_redirect_uri"})
		return
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	i.redirect = client.Redirects[0]
	respond(w, http.StatusCreated, map[string]any{"client_id": "registered", "token_endpoint_auth_method": "none"})
}

// authorize consents at once.
func (i *Issuer) authorize(w http.ResponseWriter, r *http.Request) {
	i.mu.Lock()
	defer i.mu.Unlock()
	asked := r.URL.Query()
	answer := url.Values{"state": {asked.Get("state")}, "iss": {i.URL}}
	known := asked.Get("client_id") == ClientID || asked.Get("client_id") == "registered" && asked.Get("redirect_uri") == i.redirect
	if known && asked.Get("code_challenge_method") == "S256" && asked.Get("resource") == i.NodeURL {
		answer.Set("code", rand.Text())
		i.codes[answer.Get("code")] = asked
	} else {
		answer.Set("error", "unauthorized_client")
	}
	http.Redirect(w, r, asked.Get("redirect_uri")+"?"+answer.Encode(), http.StatusFound)
}

func (i *Issuer) token(w http.ResponseWriter, r *http.Request) {
	_ = r.ParseForm()
	i.mu.Lock()
	defer i.mu.Unlock()
	i.requests = append(i.requests, r.PostForm)
	if code := i.refusal(r); code != "" {
		// Careless issuers repeat what they were sent.
		respond(w, http.StatusBadRequest, map[string]any{"error": code, "error_description": r.PostForm.Encode()})
		return
	}
	access := "planted-access-" + rand.Text()
	i.access["Bearer "+access] = true
	issued := map[string]any{"access_token": access, "token_type": "Bearer", "expires_in": i.lifetime}
	if r.PostForm.Get("grant_type") != "client_credentials" {
		i.refresh = "planted-refresh-" + rand.Text()
		issued["refresh_token"] = i.refresh
	}
	respond(w, http.StatusOK, issued)
}

func (i *Issuer) refusal(r *http.Request) string {
	form := r.PostForm
	id, secret, _ := r.BasicAuth()
	confidential := id == ClientID && secret == ClientSecret
	if !confidential && (form.Get("client_id") != "registered" || form.Get("grant_type") == "client_credentials") {
		return "invalid_client"
	}
	if form.Get("resource") != i.NodeURL {
		return "invalid_target"
	}
	switch form.Get("grant_type") {
	case "authorization_code":
		asked := i.codes[form.Get("code")]
		delete(i.codes, form.Get("code"))
		if asked.Get("code_challenge") != oauth2.S256ChallengeFromVerifier(form.Get("code_verifier")) || asked.Get("redirect_uri") != form.Get("redirect_uri") {
			return "invalid_grant"
		}
	case "refresh_token":
		if i.refresh == "" || form.Get("refresh_token") != i.refresh {
			i.refresh = ""
			clear(i.access)
			return "invalid_grant"
		}
	}
	return ""
}

func respond(w http.ResponseWriter, status int, body map[string]any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}
