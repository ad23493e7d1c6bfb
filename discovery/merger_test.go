package discovery

import (
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

var quiet = slog.New(slog.DiscardHandler)

func TestMergerReportsExactlyTheDifference(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		served := map[string]Node{}
		merger := NewMerger(func(change Change) {
			if len(change.Put)+len(change.Remove) == 0 {
				t.Fatal("empty change")
			}
			for _, id := range change.Remove {
				if _, found := served[id]; !found {
					t.Fatalf("removed %s, which was not served", id)
				}
				delete(served, id)
			}
			for _, node := range change.Put {
				if reflect.DeepEqual(served[node.ID], node) {
					t.Fatalf("put %s unchanged", node.ID)
				}
				served[node.ID] = node
			}
		}, quiet)
		layers := [rankCount]map[string]Node{{}, {}, {}, {}}
		ids := rapid.SampledFrom([]string{"a", "b", "c"})
		for range 30 {
			rank := Rank(rapid.IntRange(0, int(rankCount)-1).Draw(t, "rank"))
			var change Change
			for _, id := range rapid.SliceOfN(ids, 0, 3).Draw(t, "put") {
				change.Put = append(change.Put, Node{ID: id, Source: rank.String(), URLs: []string{ids.Draw(t, "url")}})
			}
			if rapid.Bool().Draw(t, "replace") {
				clear(layers[rank])
				merger.Replace(rank, change.Put)
			} else {
				change.Remove = rapid.SliceOfN(ids, 0, 3).Draw(t, "remove")
				merger.Apply(rank, change)
			}
			for _, id := range change.Remove {
				delete(layers[rank], id)
			}
			for _, node := range change.Put {
				layers[rank][node.ID] = node
			}
			want := map[string]Node{}
			for _, rank := range []Rank{Consul, Runtime, Import, Config} {
				maps.Copy(want, layers[rank])
			}
			if !reflect.DeepEqual(served, want) {
				t.Fatalf("served %v, want %v", served, want)
			}
		}
	})
}

func TestMergerWarnsOnceOfAShadowedID(t *testing.T) {
	var log strings.Builder
	merger := NewMerger(func(Change) {}, slog.New(slog.NewTextHandler(&log, nil)))
	for range 3 {
		merger.Apply(Consul, Change{Put: []Node{{ID: "a"}, {ID: "b"}}})
		merger.Replace(Config, []Node{{ID: "a"}})
	}
	if strings.Count(log.String(), "\n") != 1 || !strings.Contains(log.String(), "node=a served=config hidden=consul") {
		t.Errorf("log: %s", log.String())
	}
}

func TestMergerComparesSettingsByValueAndRunningServersByIdentity(t *testing.T) {
	for rank, want := range map[Rank]int{Config: 1, Runtime: 2} {
		changes := 0
		merger := NewMerger(func(Change) { changes++ }, quiet)
		first, second := &Command{Path: "x"}, &Command{Path: "x"}
		for _, backend := range []*Command{first, first, second} {
			merger.Apply(rank, Change{Put: []Node{{ID: "a", Backend: backend}}})
		}
		if changes != want {
			t.Errorf("%s: %d changes, want %d", rank, changes, want)
		}
	}
}

func TestMergerAppliesOneChangeAtATime(t *testing.T) {
	served := map[string]string{}
	merger := NewMerger(func(change Change) {
		for _, node := range change.Put {
			served[node.ID] = node.Source
		}
	}, quiet)
	var sources sync.WaitGroup
	for rank := range rankCount {
		sources.Go(func() {
			for i := range 100 {
				merger.Apply(rank, Change{Put: []Node{{ID: fmt.Sprint(i), Source: rank.String()}}})
			}
		})
	}
	sources.Wait()
	for i := range 100 {
		if source := served[fmt.Sprint(i)]; source != "config" {
			t.Fatalf("node %d is from %q", i, source)
		}
	}
}

// BenchmarkMergerApply shows that one change costs the same in a small and a large set.
func BenchmarkMergerApply(b *testing.B) {
	for _, size := range []int{10, 100_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			merger := NewMerger(func(Change) {}, quiet)
			for i := range size {
				merger.Apply(Consul, Change{Put: []Node{{ID: fmt.Sprint(i)}}})
			}
			for i := 0; b.Loop(); i++ {
				merger.Apply(Consul, Change{Put: []Node{{ID: "0", Policy: Policy{MaxQueue: i}}}})
			}
		})
	}
}
