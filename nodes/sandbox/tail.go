package sandbox

import (
	"io"
	"strings"
	"sync"
)

// tailSize is how much of the end of stderr a Result holds.
const tailSize = 4096

// tail keeps the end of what is written to it, and copies all of it on.
type tail struct {
	copy io.Writer

	mu  sync.Mutex
	end []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.end = append(t.end, p[max(0, len(p)-tailSize):]...)
	t.end = t.end[max(0, len(t.end)-tailSize):]
	_, _ = t.copy.Write(p)
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.ToValidUTF8(string(t.end), "")
}

func (t *tail) lastLines(count int) string {
	lines := strings.Split(strings.TrimSpace(t.String()), "\n")
	return strings.Join(lines[max(0, len(lines)-count):], "; ")
}
