//go:build external && linux

package deploy_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestComposeFileIsValidAndStaysOnLoopback(t *testing.T) {
	var project struct {
		Services map[string]struct {
			Build *struct{ Context, Dockerfile, Target string }
			Ports []struct {
				HostIP string `json:"host_ip"`
			}
		}
	}
	must(t, json.Unmarshal([]byte(run(t, "docker-compose", "-f", "compose/compose.yaml", "config", "--format", "json")), &project))
	if len(project.Services) != 7 {
		t.Errorf("%d services, want the gateway, four nodes, Consul and Jaeger", len(project.Services))
	}
	for name, service := range project.Services {
		for _, port := range service.Ports {
			if port.HostIP != "127.0.0.1" {
				t.Errorf("%s is published on %q", name, port.HostIP)
			}
		}
		if build := service.Build; build != nil {
			recipe, err := os.ReadFile(filepath.Join(build.Context, build.Dockerfile))
			if err != nil || !strings.Contains(string(recipe), " AS "+build.Target+"\n") {
				t.Errorf("%s builds %+v, which does not exist (%v)", name, *build, err)
			}
		}
	}
}
