package confined

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"mcpedge/router/internal/config"
	"mcpedge/router/internal/gatewaytest"
)

func TestMain(m *testing.M) { gatewaytest.Main(m) }

const (
	adminKey = "admin-key-0123456789abcdef"
	userKey  = "user-key-0123456789abcdef"
	keys     = "keys: [{name: ops, key: " + adminKey + ", admin: true}, {name: user, key: " + userKey + "}]\n"
)

func wantResponse(t *testing.T, got gatewaytest.Response, status int, text string) {
	t.Helper()
	if got.Status != status || !strings.Contains(got.Body, text) {
		t.Errorf("got %d %s, want %d with %q", got.Status, got.Body, status, text)
	}
}

func TestOffUntilEnabled(t *testing.T) {
	admin := gatewaytest.Start(t, keys).As(adminKey)
	wantResponse(t, admin.Do("POST", "/api/nodes", "{}"), http.StatusNotFound, "git.register")
	wantResponse(t, admin.Do("POST", "/mcp?name=x&test_mode=true", "{}"), http.StatusForbidden, "git.test_mode")
}

func TestSwitchesNeedKeys(t *testing.T) {
	for _, key := range []string{"register", "test_mode"} {
		file := filepath.Join(t.TempDir(), "config.yaml")
		gatewaytest.WriteFile(t, file, "git: {allowed_repos: ['file:///srv/git'], "+key+": true}")
		if _, err := config.Load(config.Options{File: file}); !strings.Contains(fmt.Sprint(err), "needs keys") {
			t.Errorf("%s: %v", key, err)
		}
	}
}

func TestOnlyAdminsMayNameCode(t *testing.T) {
	g := gatewaytest.Start(t, keys+"git: {register: true, test_mode: true, allowed_repos: ['file:///srv/git']}")
	for _, path := range []string{"/api/nodes", "/mcp?name=x&test_mode=true"} {
		wantResponse(t, g.Do("POST", path, "{}"), http.StatusUnauthorized, "")
		wantResponse(t, g.As(userKey).Do("POST", path, "{}"), http.StatusForbidden, "admin")
		wantResponse(t, g.As(adminKey).Do("POST", path, "{}"), http.StatusBadRequest, "must be")
	}
	g.Reload("nodes: []") // the switches stay on until a restart, so the keys must too
	for _, path := range []string{"/api/nodes", "/mcp?name=x&test_mode=true"} {
		wantResponse(t, g.Do("POST", path, "{}"), http.StatusUnauthorized, "")
	}
}
