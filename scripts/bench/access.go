package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
)

const maxAccessRatio = 1.15

// accessConfig makes each call pass rules of which only the last matches, and
// three rate limits that it never reaches.
const accessConfig = `keys:
  - {name: ops, key: %q, admin: true}
  - name: agent
    key: %q
    allow: ["issues/get_*", "pets/*", "*/list_*", "bench/small_*"]
    deny: ["pets/delete*", "*/drop_*", "bench/*_wait"]
    rate: 1000000/s
rate_limits:
  - {match: "*/*", rate: 1000000/s}
  - {match: "bench/*", rate: 1000000/s, per: [caller, tool]}
confirm: ["*/delete_*"]
`

func bearer(key string) http.Header { return http.Header{"Authorization": {"Bearer " + key}} }

func (b *bench) access(ctx context.Context) error {
	b.heading("Access rules")
	node, err := b.startRole(ctx, "node", "")
	if err != nil {
		return err
	}
	_, open, err := b.startLoaded(ctx, "without keys", oneNode(node.address), nil)
	if err != nil {
		return err
	}
	key := rand.Text()
	_, guarded, err := b.startLoaded(ctx, "with keys, rules and limits", oneNode(node.address)+fmt.Sprintf(accessConfig, rand.Text(), key), bearer(key))
	if err != nil {
		return err
	}
	if err := b.compare(ctx, open, guarded); err != nil {
		return err
	}
	b.pair(open, guarded, maxAccessRatio)
	return nil
}
