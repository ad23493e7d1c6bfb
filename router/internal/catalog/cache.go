package catalog

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"time"

	"mcpedge/router/internal/call"
	"mcpedge/router/internal/wire"
)

// cacheLife is how long a list stays on disk without being used.
const cacheLife = 30 * 24 * time.Hour

// Cache is a folder of tool lists, by a hash of their nodes' settings, so that
// a program can be listed without running. Deleting it loses nothing.
type Cache string

type cachedList struct {
	Instructions string       `json:"instructions"`
	Capabilities wire.Value   `json:"capabilities"`
	ServerInfo   wire.Value   `json:"server_info"`
	Tools        []wire.Value `json:"tools"`
}

func (c Cache) path(settings string) string {
	sum := sha256.Sum256([]byte(settings))
	return filepath.Join(string(c), hex.EncodeToString(sum[:16])+".json")
}

// Load returns the list that was saved for these settings, or nil.
func (c Cache) Load(settings string) *Segment {
	var list cachedList
	data, err := os.ReadFile(c.path(settings))
	if err != nil || wire.Value(data).Decode(&list) != nil || list.Tools == nil {
		return nil
	}
	_ = os.Chtimes(c.path(settings), time.Time{}, time.Now()) // at worst it is pruned early
	node := call.Description{Instructions: list.Instructions, Capabilities: list.Capabilities, ServerInfo: list.ServerInfo}
	return NewSegment(node, list.Tools, false, func(string, string) {})
}

// Save keeps a list, in one step, since several gateways may share the folder.
func (c Cache) Save(settings string, s *Segment) error {
	if err := os.MkdirAll(string(c), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(string(c), "partial-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(wire.Marshal(cachedList{s.Instructions, s.Capabilities, s.ServerInfo, s.Definitions()}))
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	c.prune()
	return os.Rename(file.Name(), c.path(settings))
}

func (c Cache) prune() {
	files, _ := os.ReadDir(string(c)) // what cannot be pruned stays
	for _, file := range files {
		if info, err := file.Info(); err == nil && time.Since(info.ModTime()) > cacheLife {
			os.Remove(filepath.Join(string(c), file.Name()))
		}
	}
}
