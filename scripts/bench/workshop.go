package main

import (
	"context"
	"crypto/rand"
	"fmt"
)

const maxExecuteRatio = 20

func (b *bench) workshop(ctx context.Context) error {
	b.heading("Workshop")
	node, err := b.startRole(ctx, "node", "")
	if err != nil {
		return err
	}
	key := rand.Text()
	config := oneNode(node.address) + fmt.Sprintf("keys: [{name: agent, key: %q}]\nworkshop: {enabled: true}\n", key)
	g, small, err := b.startLoaded(ctx, "small call", config, bearer(key))
	if err != nil {
		return err
	}
	execute, err := newLoad(ctx, "`execute` of `return 1`", g.ID(), newTarget(g.url(), bearer(key)), b.connections,
		fill(paramsFor("workshop"), "execute", `{"code":"return 1"}`), expectResult(textResult("1")))
	if err != nil {
		return err
	}
	if err := b.compare(ctx, small, execute); err != nil {
		return err
	}
	b.pair(small, execute, maxExecuteRatio)
	b.note("Both rows include the worker processes, whose shared pages count once for each.")
	return nil
}
