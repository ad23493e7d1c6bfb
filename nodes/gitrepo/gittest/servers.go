package gittest

import (
	"archive/zip"
	"bytes"
	"embed"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"testing"
)

//go:embed testdata
var testdata embed.FS

func source(name string) string {
	content, _ := testdata.ReadFile("testdata/" + name) // a wrong name fails the server's test
	return string(content)
}

func zipped(t testing.TB, files map[string]string) string {
	t.Helper()
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for name, content := range files {
		file, err := w.Create(name)
		if err == nil {
			_, err = io.WriteString(file, content)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return archive.String()
}

// Python returns a server on the Python SDK, and a folder of wheels with its C
// extension. It greets with the body at $MOCK_URL, and 42.
func Python(t testing.TB) (repo Repo, wheels string) {
	t.Helper()
	wheels = t.TempDir()
	writeFiles(t, wheels, map[string]string{"adder.c": source("adder/adder.c")})
	include := run(t, wheels, "python3", "-c", "import sysconfig; print(sysconfig.get_path('include'))")
	run(t, wheels, "cc", "-shared", "-fPIC", "-I", include, "-o", "adder.so", "adder.c")
	extension, err := os.ReadFile(filepath.Join(wheels, "adder.so"))
	if err := errors.Join(err, os.Remove(filepath.Join(wheels, "adder.so"))); err != nil {
		t.Fatal(err)
	}
	writeFiles(t, wheels, map[string]string{"adder-1.0-py3-none-any.whl": zipped(t, map[string]string{
		"adder.so":                     string(extension),
		"adder-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: adder\nVersion: 1.0\n",
		"adder-1.0.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-any\n",
		"adder-1.0.dist-info/RECORD":   "",
	})})
	return New(t, map[string]string{"main.py": source("python/main.py"), "requirements.txt": source("python/requirements.txt")}), wheels
}

// Node returns a server with a build script. It greets with "hello from node"
// and the number of calls that its process has had.
func Node(t testing.TB) Repo {
	t.Helper()
	return New(t, map[string]string{
		"server.js": source("node/server.js"),
		"package.json": `{"bin": {"server": "dist/server.js"}, "dependencies": {"greeting": "file:greeting"},
			"scripts": {"build": "mkdir dist && cp server.js dist"}}`,
		"greeting/package.json": `{"name": "greeting", "version": "1.0.0"}`,
		"greeting/index.js":     `module.exports = "hello from node";`,
	})
}

// Plain returns the files of a Node server that has nothing to install. It
// greets with greeting and the number of calls that its process has had.
func Plain(greeting string) map[string]string {
	return map[string]string{"server.js": source("node/server.js"), "node_modules/greeting/index.js": "module.exports = " + strconv.Quote(greeting)}
}

// Go returns a server in cmd/server that greets with "hello from go", and the
// folder of a module proxy that has its dependency.
func Go(t testing.TB) (repo Repo, proxy string) {
	t.Helper()
	proxy = t.TempDir()
	const module = "module example.com/greeting\n"
	writeFiles(t, filepath.Join(proxy, "example.com", "greeting", "@v"), map[string]string{
		"v1.0.0.info": `{"Version": "v1.0.0"}`,
		"v1.0.0.mod":  module,
		"v1.0.0.zip": zipped(t, map[string]string{
			"example.com/greeting@v1.0.0/go.mod":      module,
			"example.com/greeting@v1.0.0/greeting.go": "package greeting\n\nconst Text = \"hello from go\"\n",
		}),
	})
	return New(t, map[string]string{
		"cmd/server/main.go": source("go/main.go"),
		"go.mod":             "module example.com/server\n\ngo 1.22\n\nrequire example.com/greeting v1.0.0\n",
	}), proxy
}
