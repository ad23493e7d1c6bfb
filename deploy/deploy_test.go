//go:build external && linux

// Package deploy_test checks the files for deployment with their own tools.
package deploy_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// run returns a command's output, and ends the test if the command fails.
func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	command := exec.Command(program, args...)
	var problems strings.Builder
	command.Stderr = &problems
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s%s", program, strings.Join(args, " "), err, output, &problems)
	}
	return strings.TrimSpace(string(output))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, try func() error) {
	t.Helper()
	deadline := time.Now().Add(3 * time.Minute)
	for err := try(); err != nil; err = try() {
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func write(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

func TestSystemdAcceptsTheUnit(t *testing.T) {
	unit, err := os.ReadFile("systemd/mcpedge.service")
	must(t, err)
	if !strings.Contains(string(unit), "\nDelegate=yes\n") {
		t.Error("without Delegate=yes, confined programs get no cgroup")
	}
	// systemd-analyze wants the program to exist, and only warns of a bad key.
	installed := write(t, t.TempDir(), "mcpedge.service", strings.ReplaceAll(string(unit), "/usr/bin/mcpedge", "/bin/sh"))
	output, err := exec.Command("systemd-analyze", "verify", installed).CombinedOutput()
	if err != nil || strings.Contains(string(output), "mcpedge.service") {
		t.Errorf("systemd-analyze verify: %v\n%s", err, output)
	}
}
