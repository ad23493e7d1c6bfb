package samples_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/goleak"

	"mcpedge/nodes/samples"
)

type arguments = map[string]any

var revisions = []string{"2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"}

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func serve(t *testing.T, name string, middleware ...mcp.Middleware) string {
	all := samples.All()
	sample := all[slices.IndexFunc(all, func(s samples.Sample) bool { return s.Name == name })]
	server := sample.New()
	server.AddReceivingMiddleware(middleware...)
	listener := httptest.NewServer(sample.Handler(server))
	t.Cleanup(func() {
		for session := range server.Sessions() {
			session.Close()
		}
		listener.Close()
	})
	return listener.URL
}

func connect(t *testing.T, url, revision string, options *mcp.ClientOptions) *mcp.ClientSession {
	t.Helper()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, options).Connect(t.Context(),
		&mcp.StreamableClientTransport{Endpoint: url}, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { session.Close() })
	return session
}

// expect takes a JSON result in full, or "error: " and part of the message.
func expect(t *testing.T, session *mcp.ClientSession, tool string, args arguments, want string) {
	t.Helper()
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: args})
	if err != nil {
		t.Fatalf("%s: %v", tool, err)
	}
	got := result.Content[0].(*mcp.TextContent).Text
	message, wantError := strings.CutPrefix(want, "error: ")
	if result.IsError != wantError || !strings.Contains(got, message) || !wantError && got != want {
		t.Errorf("%s gives %.200s (error: %t), want %s", tool, got, result.IsError, want)
	}
}

func TestTools(t *testing.T) {
	sessions := map[string]*mcp.ClientSession{}
	for _, sample := range samples.All() {
		sessions[sample.Name] = connect(t, serve(t, sample.Name), "", nil)
		if sessions[sample.Name].InitializeResult().Instructions == "" {
			t.Errorf("%s has no instructions", sample.Name)
		}
	}
	for _, c := range []struct {
		tool string
		args arguments
		want string
	}{
		{"math_add", arguments{"a": 2, "b": 3}, `{"result":5}`},
		{"math_add", arguments{"a": 2}, `error: "b"`},
		{"math_subtract", arguments{"a": 2, "b": 3}, `{"result":-1}`},
		{"math_multiply", arguments{"a": 1.5, "b": 4}, `{"result":6}`},
		{"math_multiply", arguments{"a": 1e308, "b": 10}, "error: too large"},
		{"math_divide", arguments{"a": 1, "b": 4}, `{"result":0.25}`},
		{"math_divide", arguments{"a": 0, "b": 0}, "error: by zero"},
		{"math_stats", arguments{"numbers": []int{9, 1, 4, 2}}, `{"count":4,"max":9,"mean":4,"median":3,"min":1,"sum":16}`},
		{"math_stats", arguments{"numbers": []int{}}, "error: empty"},
		{"text_count", arguments{"text": "héllo wörld\r\nbye\n"}, `{"characters":17,"lines":2,"words":3}`},
		{"text_upper", arguments{"text": "é"}, `{"text":"É"}`},
		{"text_lower", arguments{"text": "É"}, `{"text":"é"}`},
		{"text_replace", arguments{"text": "a.b.c", "old": ".", "new": "-"}, `{"text":"a-b-c"}`},
		{"text_replace", arguments{"text": strings.Repeat("a", 3000), "old": "a", "new": strings.Repeat("b", 3000)}, "error: longer than"},
		{"text_sha256", arguments{"text": "abc"}, `{"text":"ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"}`},
		{"clock_convert", arguments{"time": "2026-03-01T23:30:00Z", "zone": "Asia/Tokyo"}, `{"time":"2026-03-02T08:30:00+09:00","weekday":"Monday","zone":"Asia/Tokyo"}`},
		{"clock_convert", arguments{"time": "noon", "zone": "UTC"}, "error: not a time"},
		{"clock_now", arguments{"zone": "Atlantis"}, "error: not a time zone"},
		{"clock_wait", arguments{"seconds": 0.01}, `{"waited_seconds":0.01}`},
		{"clock_wait", arguments{"seconds": 1e9}, "error: from 0 to 3600"},
		{"notes_add", arguments{"text": strings.Repeat("a", 5000)}, "error: longer than"},
	} {
		node, _, _ := strings.Cut(c.tool, "_")
		expect(t, sessions[node], c.tool, c.args, c.want)
	}
}

func TestStatelessSamplesSpeakEveryRevision(t *testing.T) {
	for _, name := range []string{"math", "text", "clock"} {
		url := serve(t, name)
		for _, revision := range revisions {
			session := connect(t, url, revision, nil)
			tools, err := session.ListTools(t.Context(), nil)
			if got := session.InitializeResult().ProtocolVersion; err != nil || got != revision || len(tools.Tools) == 0 {
				t.Errorf("%s in %s: speaks %s, and listing gives %v", name, revision, got, err)
			}
		}
	}
}

func TestEachSessionHasItsOwnNotes(t *testing.T) {
	url := serve(t, "notes")
	mine, theirs := connect(t, url, "", nil), connect(t, url, "", nil)
	expect(t, mine, "notes_add", arguments{"text": "milk"}, `{"id":1,"text":"milk"}`)
	expect(t, mine, "notes_add", arguments{"text": "eggs"}, `{"id":2,"text":"eggs"}`)
	expect(t, theirs, "notes_list", nil, `{"notes":[]}`)
	expect(t, theirs, "notes_delete", arguments{"id": 1}, "error: no note 1")
	expect(t, mine, "notes_delete", arguments{"id": 1}, `{"id":1,"text":"milk"}`)
	expect(t, mine, "notes_list", nil, `{"notes":[{"id":2,"text":"eggs"}]}`)
}

func TestWaitReportsProgressAndStopsWhenCancelled(t *testing.T) {
	for _, revision := range revisions {
		t.Run(revision, func(t *testing.T) {
			ended := make(chan error, 1)
			url := serve(t, "clock", func(next mcp.MethodHandler) mcp.MethodHandler {
				return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
					if method == "tools/call" {
						defer func() { ended <- ctx.Err() }()
					}
					return next(ctx, method, request)
				}
			})
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			session := connect(t, url, revision, &mcp.ClientOptions{
				ProgressNotificationHandler: func(context.Context, *mcp.ProgressNotificationClientRequest) { cancel() },
			})
			params := &mcp.CallToolParams{Name: "clock_wait", Arguments: arguments{"seconds": 60, "steps": 1000}}
			params.SetProgressToken("p")
			if _, err := session.CallTool(ctx, params); !errors.Is(err, context.Canceled) {
				t.Fatalf("the call gives %v", err)
			}
			select {
			case err := <-ended:
				if err == nil {
					t.Error("the tool ended without being cancelled")
				}
			case <-time.After(30 * time.Second):
				t.Error("the tool still runs")
			}
		})
	}
}

func TestForeignOriginIsRefused(t *testing.T) {
	request := httptest.NewRequest(http.MethodPost, "/mcp", nil)
	request.Header.Set("Origin", "https://elsewhere.example")
	for _, sample := range samples.All() {
		reply := httptest.NewRecorder()
		sample.Handler(sample.New()).ServeHTTP(reply, request)
		if reply.Code != http.StatusForbidden {
			t.Errorf("%s answers %d", sample.Name, reply.Code)
		}
	}
}
