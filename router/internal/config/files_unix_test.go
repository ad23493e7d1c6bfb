//go:build unix

package config

import (
	"fmt"
	"os"
	"testing"
)

func TestAConfigFromAPipeSurvivesReloads(t *testing.T) {
	reader, writer, err := os.Pipe()
	must(t, err)
	defer reader.Close()
	_, err = writer.WriteString(nodesFile("a"))
	must(t, err)
	must(t, writer.Close())
	watch(t, fmt.Sprintf("/dev/fd/%d", reader.Fd()), func(w watched) {
		w.expect()
		w.force <- struct{}{}
		w.expect("nodes: a.")
	})
}
