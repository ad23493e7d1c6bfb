package config

import (
	"bytes"
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

// The generators live in test files, which keeps them out of the binary.
var update = flag.Bool("update", false, "rewrite the generated files under docs/")

const moduleRoot = "../../.."

func TestGeneratedFilesAreCurrent(t *testing.T) {
	docs := &comments{TB: t, byPackage: map[string]map[string]string{}}
	for name, want := range map[string][]byte{"config.schema.json": schemaFile(docs), "config-reference.md": referenceFile(docs)} {
		path := filepath.Join(moduleRoot, "docs", name)
		if *update {
			must(t, os.WriteFile(path, want, 0o644))
		}
		got, err := os.ReadFile(path)
		must(t, err)
		if !bytes.Equal(bytes.ReplaceAll(got, []byte("\r\n"), []byte("\n")), want) {
			t.Errorf("docs/%s is out of date; run: go generate ./router/internal/config", name)
		}
	}
}

// comments finds what the source says of each key.
type comments struct {
	testing.TB
	// byPackage maps a package's path, and then Type.Field, to a comment.
	byPackage map[string]map[string]string
}

// of returns a field's comment without the field's Go name in front.
func (c *comments) of(f field) string {
	path := f.owner.PkgPath()
	if c.byPackage[path] == nil {
		c.byPackage[path] = c.read(filepath.Join(moduleRoot, strings.TrimPrefix(path, "mcpedge/")))
	}
	words := strings.Fields(c.byPackage[path][f.owner.Name()+"."+f.Name])
	if len(words) < 4 {
		c.Errorf("%s.%s needs a comment for the operator", f.owner, f.Name)
		return ""
	}
	if words[0] == f.Name {
		words = words[1:]
		if words[0] == "is" || words[0] == "are" {
			words = words[1:]
		}
		// In "header, query or cookie" the first word is a value, and keeps its case.
		if words[1] != "or" && !strings.HasSuffix(words[0], ",") {
			words[0] = strings.ToUpper(words[0][:1]) + words[0][1:]
		}
	}
	if f.needsRestart() {
		words = append(words, "A change needs a restart.")
	}
	return strings.Join(words, " ")
}

func (c *comments) read(dir string) map[string]string {
	names, err := filepath.Glob(filepath.Join(dir, "*.go"))
	must(c, err)
	found := map[string]string{}
	for _, name := range names {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
		must(c, err)
		for node := range ast.Preorder(file) {
			if spec, ok := node.(*ast.TypeSpec); ok {
				addFieldComments(found, spec)
			}
		}
	}
	return found
}

func addFieldComments(found map[string]string, spec *ast.TypeSpec) {
	if section, ok := spec.Type.(*ast.StructType); ok {
		for _, declared := range section.Fields.List {
			for _, name := range declared.Names {
				found[spec.Name.Name+"."+name.Name] = declared.Doc.Text()
			}
		}
	}
}

// Each key is given a value of its type, so that a new key of a type that the loader cannot read is caught.
func TestEveryKeyCanBeRead(t *testing.T) {
	var example func(reflect.Type, []string) string
	example = func(of reflect.Type, choices []string) string {
		switch of = pointee(of); {
		case isSection(of):
			var keys []string
			for _, f := range fieldsOf(of) {
				if f.key != "disabled" {
					keys = append(keys, f.key+": "+example(f.Type, f.choices()))
				}
			}
			return "{" + strings.Join(keys, ", ") + "}"
		case of.Kind() == reflect.Slice:
			return "[" + example(of.Elem(), choices) + "]"
		case of.Kind() == reflect.Map:
			return "{Name: " + example(of.Elem(), choices) + "}"
		case len(choices) > 0:
			return choices[0]
		}
		return scalarKindOf(of).example
	}
	root, err := parseDocument([]byte(example(reflect.TypeFor[Config](), nil)), "example")
	must(t, err)
	l := newLoader(&files{})
	var c Config
	l.decode(l.fileLayer(root), &c)
	equal(t, linesOf(l.errors), nil)
	var checkSet func(reflect.Value, string)
	checkSet = func(v reflect.Value, key string) {
		if v.IsZero() {
			t.Errorf("%s was not set", key)
		} else if v = reflect.Indirect(v); v.Kind() == reflect.Slice {
			checkSet(v.Index(0), itemKey(key, 0))
		} else if isSection(v.Type()) {
			for _, f := range fieldsOf(v.Type()) {
				if f.key != "disabled" {
					checkSet(v.FieldByIndex(f.Index), joinKey(key, f.key))
				}
			}
		}
	}
	checkSet(reflect.ValueOf(c), "")
}
