package config

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"
)

const (
	pollInterval = 500 * time.Millisecond
	// settleTime is how long changed files must stay as they are before they
	// are read, so that a save in several steps counts as one.
	settleTime = 250 * time.Millisecond
)

// Watch reloads when the content of one of current's files changes, and on
// each signal from force, until ctx ends. It reports the new settings, or why
// the last good ones must stay. A change that alters no setting is reported
// only if it was forced or ends an error. Keys that need a restart keep their
// values, with a warning.
//
// It compares content, where file events would miss some ways to replace a file.
func Watch(ctx context.Context, options Options, current *Config, force <-chan struct{}, report func(*Config, error)) {
	w := watcher{options: options, good: current, latest: current.files, report: report}
	timer := time.NewTimer(pollInterval)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-force:
			w.reload(true)
		case <-timer.C:
			timer.Reset(w.poll())
		}
	}
}

type watcher struct {
	options Options
	report  func(*Config, error)
	good    *Config
	// latest is what the last attempt read, whether or not it loaded.
	latest *files
	// pending is a change that waits to settle.
	pending []digest
	failing bool
}

// poll returns the time until the next one.
func (w *watcher) poll() time.Duration {
	now := w.latest.digestsNow()
	switch {
	case slices.Equal(now, w.latest.digests()):
		w.pending = nil
	case slices.Equal(now, w.pending):
		w.reload(false)
	default:
		w.pending = now
		return settleTime
	}
	return pollInterval
}

func (w *watcher) reload(forced bool) {
	w.latest, w.pending = w.latest.again(), nil
	next, err := load(w.options, w.latest, w.good)
	if err == nil {
		err = emptied(w.good.files, w.latest)
	}
	if err != nil {
		w.failing = true
		w.report(nil, err)
		return
	}
	news := forced || w.failing || !sameSettings(*w.good, *next)
	w.good, w.failing = next, false
	if news {
		w.report(next, nil)
	}
}

// emptied refuses a file that has lost all its content, which is far more often
// a failed save than a wish to drop every node.
func emptied(before, after *files) error {
	for _, entry := range after.seen {
		if old := before.find(entry.path); entry.empty && old != nil && !old.empty {
			return fmt.Errorf("%s is empty now; if it should hold nothing, write {} in it", entry.path)
		}
	}
	return nil
}

func sameSettings(a, b Config) bool {
	a.files, b.files = nil, nil
	return reflect.DeepEqual(a, b)
}
