//go:build external && linux

// Package dist_test installs mcpedge in each way that it ships, and uses it.
// It builds for this machine, or for the PLATFORMS in the environment.
package dist_test

import (
	"cmp"
	"debug/buildinfo"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

const (
	version = "1.2.3"
	host    = runtime.GOOS + "/" + runtime.GOARCH
)

func TestRelease(t *testing.T) {
	// A make that runs this test must not hand its own variables on.
	for _, name := range []string{"MAKEFLAGS", "VERSION", "DESTDIR"} {
		t.Setenv(name, "")
		must(t, os.Unsetenv(name))
	}
	platforms := cmp.Or(os.Getenv("PLATFORMS"), host)
	clone := cloneOfWorkTree(t)
	dist, prefix := filepath.Join(t.TempDir(), "dist"), filepath.Join(t.TempDir(), "a prefix")

	run(t, clone, "make", "install", "PREFIX="+prefix)
	run(t, clone, "make", "dist", "PLATFORMS="+platforms)
	run(t, clone, "mv", "dist", dist)
	// Nothing that was installed may lean on the source.
	must(t, os.RemoveAll(clone))

	if platforms == "all" {
		platforms = "linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64"
	}
	t.Run("contents", func(t *testing.T) { checkRelease(t, dist, strings.Fields(platforms)) })
	t.Run("archive", func(t *testing.T) { useArchive(t, unpack(t, dist, host)) })
	t.Run("deb", func(t *testing.T) { useDeb(t, filepath.Join(dist, debName(runtime.GOARCH))) })
	t.Run("make install", func(t *testing.T) { usePrefix(t, prefix) })
}

// cloneOfWorkTree commits and tags a copy of the files as they are now, so that
// changes are tested before their commit, and clones that by its URL.
func cloneOfWorkTree(t *testing.T) string {
	origin, clone := t.TempDir(), t.TempDir()
	workTree, err := filepath.Abs("../..")
	must(t, err)
	run(t, origin, "git", "init", "--quiet")
	git := []string{"-c", "user.name=test", "-c", "user.email=test@example.com", "--work-tree", workTree}
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	run(t, origin, "git", append(git, "add", "--all")...)
	run(t, origin, "git", append(git, "commit", "--quiet", "--message=release")...)
	run(t, origin, "git", "tag", "v"+version)
	run(t, clone, "git", "clone", "--quiet", "file://"+origin, ".")
	return clone
}

func folderName(platform string) string {
	return "mcpedge_" + version + "_" + strings.ReplaceAll(platform, "/", "_")
}

func archiveName(platform string) string {
	if strings.HasPrefix(platform, "windows/") {
		return folderName(platform) + ".zip"
	}
	return folderName(platform) + ".tar.gz"
}

func debName(arch string) string { return "mcpedge_" + version + "_" + arch + ".deb" }

func unpack(t *testing.T, dist, platform string) string {
	dir, archive := t.TempDir(), filepath.Join(dist, archiveName(platform))
	if filepath.Ext(archive) == ".zip" {
		run(t, dir, "unzip", "-q", archive)
	} else {
		run(t, dir, "tar", "xzf", archive)
	}
	return filepath.Join(dir, folderName(platform))
}

func checkRelease(t *testing.T, dist string, platforms []string) {
	var want []string
	for _, platform := range platforms {
		want = append(want, archiveName(platform)+": OK")
		checkArchive(t, unpack(t, dist, platform), platform)
		if arch, isLinux := strings.CutPrefix(platform, "linux/"); isLinux {
			want = append(want, debName(arch)+": OK")
			contains(t, run(t, dist, "dpkg-deb", "--field", debName(arch)), "Version: "+version+"\n", "Architecture: "+arch+"\n")
			root := t.TempDir()
			run(t, dist, "dpkg-deb", "--extract", debName(arch), root)
			checkBinary(t, filepath.Join(root, "usr/bin/mcpedge"), platform)
		}
	}
	slices.Sort(want)
	if got := strings.Split(run(t, dist, "sha256sum", "--check", "SHA256SUMS"), "\n"); !slices.Equal(got, want) {
		t.Errorf("the checksums are %q, want %q", got, want)
	}
}

func checkArchive(t *testing.T, dir, platform string) {
	binary := filepath.Join(dir, "mcpedge")
	if strings.HasPrefix(platform, "windows/") {
		binary += ".exe"
	}
	info := checkBinary(t, binary, platform)
	licenses := read(t, dir, "THIRD_PARTY_LICENSES")
	for _, module := range info.Deps {
		contains(t, licenses, " "+module.Path+"@"+module.Version+" ")
	}
	for _, name := range []string{"LICENSE", "README.md", "docs/install.md", "docs/config.schema.json", "config.example.yaml"} {
		if read(t, dir, name) == "" {
			t.Errorf("%s: %s is empty", platform, name)
		}
	}
}

func checkBinary(t *testing.T, path, platform string) *debug.BuildInfo {
	info, err := buildinfo.ReadFile(path)
	must(t, err)
	system, arch, _ := strings.Cut(platform, "/")
	contains(t, info.String(), "GOOS="+system, "GOARCH="+arch, "CGO_ENABLED=0", "-trimpath=true")
	return info
}

func useArchive(t *testing.T, dir string) {
	binary := filepath.Join(dir, "mcpedge")
	run(t, dir, binary, "check", "--config", "config.example.yaml")
	findsItsSchema(t, filepath.Join(dir, "config.example.yaml"))
	servesACall(t, binary)
	completes(t, dir, map[string]string{
		"bash": "source " + dir + "/completions/mcpedge.bash",
		"zsh":  "fpath+=(" + dir + "/completions)",
		"fish": "source " + dir + "/completions/mcpedge.fish",
		"pwsh": ". " + dir + "/completions/mcpedge.ps1",
	})
}

func usePrefix(t *testing.T, prefix string) {
	servesACall(t, filepath.Join(prefix, "bin/mcpedge"))
	completesUnder(t, prefix, "zsh/site-functions")
	run(t, "../..", "make", "uninstall", "PREFIX="+prefix)
	if left := run(t, prefix, "find", ".", "-type", "f"); left != "" {
		t.Errorf("make uninstall left %s", left)
	}
}

func useDeb(t *testing.T, deb string) {
	root := t.TempDir()
	must(t, os.MkdirAll(filepath.Join(root, "var/lib/dpkg"), 0o755))
	dpkg := func(args ...string) string {
		// An empty root has no shell to run the package's scripts in, and a slim image's config drops the docs.
		flags := []string{"--root", root, "--log", os.DevNull, "--force-not-root", "--force-script-chrootless", "--path-include", "*"}
		return run(t, root, "dpkg", append(flags, args...)...)
	}
	dpkg("--install", deb)
	if changed := dpkg("--verify", "mcpedge"); changed != "" {
		t.Errorf("the files differ from their checksums:\n%s", changed)
	}
	binary, config := filepath.Join(root, "usr/bin/mcpedge"), filepath.Join(root, "etc/mcpedge/config.yaml")
	contains(t, read(t, root, "usr/lib/systemd/system/mcpedge.service"), "ExecStart=/usr/bin/mcpedge serve --config /etc/mcpedge/config.yaml")
	run(t, root, binary, "check", "--config", config)
	findsItsSchema(t, config)
	servesACall(t, binary)
	completesUnder(t, filepath.Join(root, "usr"), "zsh/vendor-completions")

	const edited = "listen: 127.0.0.1:9000\n"
	must(t, os.WriteFile(config, []byte(edited), 0o644))
	dpkg("--install", deb)
	dpkg("--remove", "mcpedge")
	if got := read(t, config); got != edited {
		t.Errorf("an upgrade and a removal turned the edited config into %q", got)
	}
	dpkg("--purge", "mcpedge")
	if left := run(t, root, "find", ".", "-type", "f", "!", "-path", "./var/lib/dpkg/*"); left != "" {
		t.Errorf("a purge left %s", left)
	}
}

func findsItsSchema(t *testing.T, config string) {
	first, _, _ := strings.Cut(read(t, config), "\n")
	schema := strings.TrimPrefix(first, "# yaml-language-server: $schema=")
	contains(t, read(t, filepath.Dir(config), schema), `"listen"`)
}

func TestDebianVersionsSortAsTheCommitsDo(t *testing.T) {
	previous := "0~~"
	for _, described := range []string{
		"50a8d0e", "v0.1.0", "v1.2.3-rc.1", "v1.2.3-rc.1-2-gfff0000", "v1.2.3-rc.2", "v1.2.3", "v1.2.3-9-gfff0000", "v1.2.3-10-g0001111",
		"v1.2.3-10-g0001111-dirty", "v1.2.10",
	} {
		next := run(t, ".", "./debian/version.sh", described)
		run(t, ".", "dpkg", "--validate-version", next)
		run(t, ".", "dpkg", "--compare-versions", previous, "lt", next)
		previous = next
	}
}

func TestABadRequestSaysWhatIsWrong(t *testing.T) {
	for variable, want := range map[string]string{
		"PLATFORMS=linux": "'linux' is no platform",
		"PLATFORMS=":      "PLATFORMS is empty",
		"VERSION=one two": "VERSION must be like v1.2.3",
	} {
		output, err := exec.Command("make", "--directory", "../..", "dist", variable).CombinedOutput()
		if err == nil || !strings.Contains(string(output), want) {
			t.Errorf("%s gives %v: %s", variable, err, output)
		}
	}
}

// run returns the output of a command in dir, and ends the test if it fails.
func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), program, args...)
	var problems strings.Builder
	command.Dir, command.Stderr = dir, &problems
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s%s", program, strings.Join(args, " "), err, output, &problems)
	}
	return strings.TrimSpace(string(output))
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(content)
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in: %.2000s", part, text)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
