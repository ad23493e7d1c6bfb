// Package issuertest runs an OAuth authorization server on loopback, for tests
// of the gateway as a resource server.
package issuertest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/oauth2"
)

// Claims are what a token says.
type Claims = map[string]any

// Issuer signs tokens and publishes its key. Every sign-in succeeds, as the user ada.
type Issuer struct {
	URL string
	// Down makes every request fail.
	Down atomic.Bool
	// KeyFetches counts the requests for the key set.
	KeyFetches atomic.Int64

	t      testing.TB
	mux    *http.ServeMux
	key    atomic.Pointer[jose.JSONWebKey]
	grants sync.Map // from an authorization code to the query that asked for it
}

// Start serves an issuer on a loopback port until the test ends.
func Start(t testing.TB) *Issuer {
	server := httptest.NewUnstartedServer(nil)
	issuer := New(t, "http://"+server.Listener.Addr().String())
	server.Config.Handler = issuer.mux
	server.Start()
	t.Cleanup(server.Close)
	return issuer
}

// New returns an issuer that is reached through its RoundTrip alone, as a test
// with a fake clock needs.
func New(t testing.TB, url string) *Issuer {
	issuer := &Issuer{URL: url, t: t, mux: http.NewServeMux()}
	issuer.Rotate()
	for pattern, handle := range map[string]http.HandlerFunc{
		"GET /.well-known/openid-configuration": issuer.metadata,
		"GET /keys":                             issuer.keys,
		"GET /authorize":                        issuer.authorize,
		"POST /token":                           issuer.exchange,
	} {
		issuer.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if issuer.Down.Load() {
				http.Error(w, "down", http.StatusBadGateway)
				return
			}
			w.Header().Set("Content-Type", "application/json")
			handle(w, r)
		})
	}
	return issuer
}

// RoundTrip answers a request in memory.
func (i *Issuer) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	i.mux.ServeHTTP(recorder, r)
	return recorder.Result(), nil
}

// Rotate replaces the signing key, and withdraws the old one.
func (i *Issuer) Rotate() {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		i.t.Fatal(err)
	}
	i.key.Store(&jose.JSONWebKey{Key: private, KeyID: rand.Text(), Algorithm: string(jose.ES256), Use: "sig"})
}

// Token returns a token for ada that is good for an hour, with changes made to
// its claims. A nil value removes a claim.
func (i *Issuer) Token(audience string, changes Claims) string {
	claims := Claims{"iss": i.URL, "aud": audience, "sub": "ada", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: i.key.Load()}, (&jose.SignerOptions{}).WithType("at+jwt"))
	if err != nil {
		i.t.Error(err)
		return ""
	}
	token, err := jwt.Signed(signer).Claims(claims).Serialize()
	if err != nil {
		i.t.Error(err)
	}
	return token
}

func (i *Issuer) metadata(w http.ResponseWriter, _ *http.Request) {
	_ = json.NewEncoder(w).Encode(map[string]any{
		"issuer": i.URL, "jwks_uri": i.URL + "/keys",
		"authorization_endpoint": i.URL + "/authorize", "token_endpoint": i.URL + "/token",
		"response_types_supported": []string{"code"}, "code_challenge_methods_supported": []string{"S256"},
	})
}

// keys also lists one of a kind that Go cannot use, as real issuers do.
func (i *Issuer) keys(w http.ResponseWriter, _ *http.Request) {
	i.KeyFetches.Add(1)
	unusable := map[string]string{"kty": "OKP", "crv": "Ed448", "x": "AA"}
	_ = json.NewEncoder(w).Encode(map[string]any{"keys": []any{unusable, i.key.Load().Public()}})
}

func (i *Issuer) authorize(w http.ResponseWriter, r *http.Request) {
	asked, code := r.URL.Query(), rand.Text()
	i.grants.Store(code, asked)
	back := url.Values{"code": {code}, "state": {asked.Get("state")}}
	http.Redirect(w, r, asked.Get("redirect_uri")+"?"+back.Encode(), http.StatusFound)
}

// exchange issues a token for the resource and scopes that the client asked for.
func (i *Issuer) exchange(w http.ResponseWriter, r *http.Request) {
	stored, _ := i.grants.LoadAndDelete(r.FormValue("code"))
	asked, _ := stored.(url.Values)
	if asked.Get("code_challenge") != oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) {
		http.Error(w, `{"error":"invalid_grant"}`, http.StatusBadRequest)
		return
	}
	token := i.Token(asked.Get("resource"), Claims{"scope": asked.Get("scope")})
	_ = json.NewEncoder(w).Encode(map[string]any{"access_token": token, "token_type": "Bearer", "expires_in": 3600})
}
