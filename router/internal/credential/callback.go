package credential

import (
	"context"
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
)

const callbackPath = "/callback"

// awaitCallback calls visit, and returns what the browser brings back.
func awaitCallback(ctx context.Context, listener net.Listener, state string, visit func()) (*auth.AuthorizationResult, error) {
	answers := make(chan url.Values, 1)
	server := &http.Server{Handler: callbackHandler(state, answers), ReadHeaderTimeout: requestTimeout}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	defer func() {
		// A second lets the page reach the browser, whose spare connections would hold Shutdown up.
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_ = server.Shutdown(ctx)
		_ = server.Close()
		serving.Wait()
	}()

	visit()
	select {
	case answer := <-answers:
		if answer.Get("code") == "" {
			return nil, fmt.Errorf("the issuer refused: %.100q %.300q", answer.Get("error"), answer.Get("error_description"))
		}
		return &auth.AuthorizationResult{Code: answer.Get("code"), State: state, Iss: answer.Get("iss")}, nil
	case <-ctx.Done():
		return nil, fmt.Errorf("wait for the browser: %w", ctx.Err())
	}
}

func callbackHandler(state string, answers chan<- url.Values) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+callbackPath, func(w http.ResponseWriter, r *http.Request) {
		answer := r.URL.Query()
		if subtle.ConstantTimeCompare([]byte(answer.Get("state")), []byte(state)) != 1 {
			http.Error(w, "This is not the sign-in that mcpedge is waiting for.", http.StatusBadRequest)
			return
		}
		fmt.Fprintln(w, "You can close this page. mcpedge shows the outcome in your terminal.")
		select {
		case answers <- answer:
		default:
		}
	})
	return mux
}
