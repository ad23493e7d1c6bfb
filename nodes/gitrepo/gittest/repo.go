// Package gittest makes local repositories of MCP servers for tests. Each
// server has one tool, greet, and a dependency that its build must install.
package gittest

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Repo is the folder of a repository.
type Repo string

// New returns a repository with one commit of files, on the branch main.
func New(t testing.TB, files map[string]string) Repo {
	t.Helper()
	repo := Repo(t.TempDir())
	repo.Git(t, "init", "--quiet", "--initial-branch=main")
	repo.Commit(t, files)
	return repo
}

// URL returns the repository's file URL.
func (r Repo) URL() string { return "file://" + string(r) }

// Commit adds files, and returns the new commit.
func (r Repo) Commit(t testing.TB, files map[string]string) string {
	t.Helper()
	writeFiles(t, string(r), files)
	r.Git(t, "add", ".")
	r.Git(t, "commit", "--quiet", "--allow-empty", "--message=change")
	return r.Git(t, "rev-parse", "HEAD")
}

// Git runs a command in the repository, and returns its output.
func (r Repo) Git(t testing.TB, args ...string) string {
	t.Helper()
	return run(t, string(r), "git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
}

func run(t testing.TB, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s", program, args, err, output)
	}
	return strings.TrimSpace(string(output))
}

func writeFiles(t testing.TB, dir string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
}
