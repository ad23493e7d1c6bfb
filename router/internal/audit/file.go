package audit

import (
	"io"
	"os"
	"path/filepath"
)

// stream is stdout or stderr, which are not ours to close.
type stream struct{ io.Writer }

func (stream) Close() error { return nil }

// rotatingFile appends to whichever file its path names at the time.
type rotatingFile struct {
	path string
	*os.File
}

func (f *rotatingFile) open() error {
	if err := os.MkdirAll(filepath.Dir(f.path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if f.File != nil {
		_ = f.Close()
	}
	f.File = file
	return nil
}

func (f *rotatingFile) Write(lines []byte) (int, error) {
	if f.moved() {
		// If no new file can be made, the old one is better than none.
		_ = f.open()
	}
	return f.File.Write(lines)
}

func (f *rotatingFile) moved() bool {
	held, err := f.Stat()
	if err != nil {
		return true
	}
	named, err := os.Stat(f.path)
	return err != nil || !os.SameFile(held, named)
}
