package pin

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"mcpedge/nodes"
)

const maxApprovalBytes = 1 << 20

// Handler serves GET /api/pins and POST /api/pins/approve. It does not check who asks.
func (p *Pins) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/pins", p.servePending)
	mux.HandleFunc("POST /api/pins/approve", p.serveApproval)
	return mux
}

func (p *Pins) servePending(w http.ResponseWriter, r *http.Request) {
	changes, err := p.pending(r.Context(), r.URL.Query().Get("node_id"))
	if err != nil {
		p.storeFailed(w, err)
		return
	}
	respond(w, http.StatusOK, "pending", changes)
}

func (p *Pins) serveApproval(w http.ResponseWriter, r *http.Request) {
	var approval Approval
	err := json.UnmarshalRead(http.MaxBytesReader(w, r.Body, maxApprovalBytes), &approval, json.RejectUnknownMembers(true))
	if err == nil && (approval.Node == "" || len(approval.Digests) == 0) {
		err = errors.New("node_id or digests is missing")
	}
	if err != nil {
		respond(w, http.StatusBadRequest, "error", fmt.Sprintf(`%v; send {"node_id": "...", "digests": ["..."]}`, err))
		return
	}
	tools, err := p.approve(r.Context(), approval)
	switch {
	case errors.Is(err, errNotPending):
		respond(w, http.StatusConflict, "error", err.Error())
	case err != nil:
		p.storeFailed(w, err)
	default:
		admin, _ := nodes.CallerOf(r.Context())
		p.log.Info("tools approved", "node", approval.Node, "tools", tools, "by", admin.Name)
		respond(w, http.StatusOK, "approved", tools)
	}
}

func (p *Pins) storeFailed(w http.ResponseWriter, err error) {
	p.log.Error("pins cannot reach the store", "error", err)
	respond(w, http.StatusServiceUnavailable, "error", "the store did not answer; the gateway's log has the cause")
}

func respond(w http.ResponseWriter, status int, key string, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, map[string]any{key: value}, jsontext.AllowInvalidUTF8(true))
}
