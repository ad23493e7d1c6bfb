package openapi

import (
	"fmt"
	"strings"
	"testing"
)

func TestNames(t *testing.T) {
	long := strings.Repeat("x", 200)
	cfg := Config{Spec: spec(t, v30+`
paths:
  /pets: {get: {}, post: {operationId: pets/create}, put: {operationId: 保存}}
  /pets/{petId}: {get: {operationId: same}, put: {operationId: same}, delete: {}}
  /taken: {get: {operationId: get_pets}}
  /`+long+`: {get: {}}
`)}
	names := strings.Fields(mustLoad(t, cfg).names())
	want := "pets_create put_pets same same_put_pets_by_petId delete_pets_by_petId get_pets"
	if got := strings.Join(names[1:7], " "); got != want || !strings.HasPrefix(names[0], "get_pets_") || len(names[7]) != maxToolName {
		t.Errorf("got %q", names)
	}
	cfg.Exclude.Methods = []string{"get"}
	if got := mustLoad(t, cfg).names(); !strings.Contains(got, "same_put_pets_by_petId") {
		t.Errorf("a filter renamed a tool: %s", got)
	}
}

func TestHintsFollowTheMethod(t *testing.T) {
	want := map[string]string{"get_a": "read", "head_a": "read", "post_a": "", "put_a": "destroy", "patch_a": "destroy", "delete_a": "destroy"}
	for _, tool := range mustLoad(t, Config{Spec: spec(t, v30+"paths: {/a: {get: {}, head: {}, post: {}, put: {}, patch: {}, delete: {}}}")}).tools {
		if hints := tool.Annotations; hints.ReadOnlyHint != (want[tool.Name] == "read") || *hints.DestructiveHint != (want[tool.Name] == "destroy") {
			t.Errorf("%s: %s", tool.Name, jsonText(hints))
		}
	}
}

func TestFilters(t *testing.T) {
	for want, cfg := range map[string]Config{
		"lendBook":                            {Include: Filter{Tags: []string{" loans ", ""}}},
		"listBooks getBook":                   {Include: Filter{Tags: []string{"Books"}, Methods: []string{"GET"}}},
		"setCover addScans":                   {Include: Filter{Paths: []string{"/*/cover", "/books/{id}/scans"}}},
		"getBook":                             {Include: Filter{Paths: []string{"/books/*"}}, Exclude: Filter{Tags: []string{"admin"}, Methods: []string{"put", "post"}}},
		"listBooks addBook lendBook addShelf": {Exclude: Filter{Paths: []string{"/books/*"}, Tags: []string{""}}, Include: Filter{Methods: []string{" "}}},
	} {
		cfg.Spec = library
		loaded := mustLoad(t, cfg)
		if got := loaded.names(); got != want || len(loaded.report.Tools)+loaded.report.Excluded != 9 {
			t.Errorf("got %s, want %s; %+v", got, want, loaded.report)
		}
	}
	if got := mustLoad(t, Config{Spec: library, Exclude: Filter{Tags: []string{"Admn"}}}).report.Warnings; len(got) != 1 || !strings.Contains(got[0], `"Admn"`) {
		t.Errorf("warnings: %q", got)
	}
	wantLoadError(t, Config{Spec: library, Include: Filter{Paths: []string{"books"}}}, `include.paths: "books" matches no operation`)
}

func TestALargeListingComesInPages(t *testing.T) {
	document := v30 + "x-long: &long {description: " + strings.Repeat("x", 900<<10) + "}\npaths:\n"
	for i := range 11 {
		document += fmt.Sprintf("  /%d: {get: {parameters: [{name: q, in: query, schema: *long}]}}\n", i)
	}
	loaded, err := load(t.Context(), Config{Spec: spec(t, document), BaseURL: unused})
	if err != nil {
		t.Fatal(err)
	}
	if got := pageSize(loaded.tools); got != 9 {
		t.Errorf("a page holds %d tools", got)
	}
}

func TestConfigErrors(t *testing.T) {
	for words, cfg := range map[string]Config{
		"spec is missing": {},
		"spec must be":    {Spec: "ftp://127.0.0.1/api.yaml"},
		"base_url":        {Spec: library, BaseURL: "localhost:9000"},
		"attempts":        {Spec: library, Attempts: 11},
		"max_reply":       {Spec: library, MaxReply: 1 << 30},
		"headers":         {Spec: library, Headers: map[string]string{"X-Key": "a\nb"}},
		"keep one":        {Spec: library, Auth: Auth{Bearer: "a", Basic: &Basic{}}},
		"token_url":       {Spec: library, Auth: Auth{ClientCredentials: &ClientCredentials{}}},
		"api_key.in":      {Spec: library, Auth: Auth{APIKey: &APIKey{Value: "a", In: "body"}}},
		"api_key.name":    {Spec: library, Auth: Auth{APIKey: &APIKey{Value: "a"}}},
		`"fetch"`:         {Spec: library, Exclude: Filter{Methods: []string{"fetch"}}},
	} {
		wantLoadError(t, cfg, words)
	}
}
