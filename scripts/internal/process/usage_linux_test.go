package process

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func startShell(t *testing.T, script string) (p *Process, output func() string) {
	log := filepath.Join(t.TempDir(), "log")
	p, err := Start(log, []string{"MCPEDGE_GIVEN=given"}, "/bin/sh", "-c", script)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Kill)
	return p, func() string {
		content, _ := os.ReadFile(log)
		return string(content)
	}
}

func TestUsageCountsARunningChild(t *testing.T) {
	// The child spins for as long as its parent, which only waits, is there.
	p, _ := startShell(t, `(while kill -0 $$; do :; done) & wait`)
	err := p.Await(t.Context(), time.Minute, func() error {
		usage, err := ReadUsage(p.ID())
		if usage.CPU < 100*time.Millisecond || usage.OwnResident == 0 || usage.Resident <= usage.OwnResident {
			return errors.Join(errors.New("the child is not counted"), err)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	p.Kill()
	if _, err := ReadUsage(p.ID()); err == nil {
		t.Error("a process that has ended has a usage")
	}
}

func TestOnlyGivenSettingsReachTheProgram(t *testing.T) {
	t.Setenv("MCPEDGE_INHERITED", "inherited")
	p, output := startShell(t, `echo "$MCPEDGE_GIVEN$MCPEDGE_INHERITED"`)
	never := errors.New("never ready")
	if err := p.Await(t.Context(), time.Minute, func() error { return never }); err == nil || errors.Is(err, never) {
		t.Errorf("the end of the process was not noticed: %v", err)
	}
	if got := output(); got != "given\n" {
		t.Errorf("got %q", got)
	}
}
