package workshop

import (
	"encoding/json"
	"net/http"

	"mcpedge/nodes/workshop/schedule"
)

const overviewRuns = 100

// Overview serves everyone's schedules and latest runs, without their arguments
// and results. The router lets only admins reach it.
func (w *Workshop) Overview() http.Handler {
	return http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		rw.Header().Set("Content-Type", "application/json")
		status, body := w.overview(r)
		rw.WriteHeader(status)
		_ = json.NewEncoder(rw).Encode(body) // only a client that has left can fail it
	})
}

func (w *Workshop) overview(r *http.Request) (status int, body map[string]any) {
	schedules, err := w.scheduler.Schedules(r.Context(), "")
	var runs []schedule.Run
	if err == nil {
		runs, err = w.scheduler.Runs(r.Context(), "", "", overviewRuns)
	}
	if err != nil {
		return http.StatusServiceUnavailable, map[string]any{"error": w.advise(r.Context(), err).Advice}
	}
	for i := range schedules {
		schedules[i].Arguments = nil
	}
	for i := range runs {
		runs[i].Result, runs[i].Cut = "", runs[i].Cut && runs[i].Error != ""
	}
	return http.StatusOK, map[string]any{"schedules": schedules, "runs": runs}
}
