package forwarding_test

import (
	"io"
	"net/http"
	"testing"

	"mcpedge/nodes"
	. "mcpedge/router/internal/gatewaytest"
)

func TestLegacyNodesUseOfAModernCodeIsNotRepeated(t *testing.T) {
	node := (&mock{call: func(x *exchange) { x.fail(http.StatusOK, `{"code":-32020,"message":"out of stock"}`) }}).start(t, "t")
	reply := node.gateway().Call("n", "t", "{}")
	Equal(t, "failure", reply.Failure(), nodes.Failure{Code: nodes.BadReply, MayHaveRun: true})
	Contains(t, reply.Text(), "out of stock")
	Equal(t, "runs", len(node.received("tools/call")), 1)
}

func TestIdempotencyKeyDoesNotMakeACallRepeat(t *testing.T) {
	node := (&mock{call: func(*exchange) { panic(http.ErrAbortHandler) }}).start(t, "t")
	gateway := node.gateway("forward_headers: [Idempotency-Key]")
	gateway.AwaitStatus("n", "up")
	gateway.With("Idempotency-Key", "k").Call("n", "t", "{}")
	calls := node.received("tools/call")
	Equal(t, "runs", len(calls), 1)
	Equal(t, "the key", calls[0].r.Header.Get("Idempotency-Key"), "k")
}

func TestFullSessionTableSparesARunningCall(t *testing.T) {
	finish := make(chan struct{})
	node := (&mock{call: func(x *exchange) {
		x.progress(1)
		<-finish
		x.event(x.response(text("done")))
	}}).start(t, "t")
	gateway := Start(t, "limits: {max_client_sessions: 2}\nnodes: [{id: n, url: '"+node.url()+"'}]")
	long := gateway.Initialize("{}").Stream(callWithProgress("t", "1"))
	long.Next()
	for range 5 {
		gateway.Initialize("{}").RPC("ping", "{}")
	}
	close(finish)
	Equal(t, "result", long.Next().Text(), "done")
}

func TestNewStandingStreamEndsTheOldOne(t *testing.T) {
	client := Start(t, "auth: none").Initialize("{}")
	old := client.Standing()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_, _ = io.Copy(io.Discard, old.Body)
	}()
	// A stream's headers go out just before it takes its place.
	Eventually(t, "the old stream's end", func() bool {
		client.Standing()
		select {
		case <-ended:
			return true
		default:
			return false
		}
	})
}
