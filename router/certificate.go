package router

import (
	"crypto/tls"
	"sync"
	"time"
)

// certificateRecheck is how soon a renewed certificate is picked up.
const certificateRecheck = time.Minute

// certificateFiles serves the listener's certificate from its files.
type certificateFiles struct {
	cert, key string

	mu      sync.Mutex
	current *tls.Certificate
	checked time.Time
}

// get keeps the last good certificate while the files are half replaced.
func (c *certificateFiles) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current != nil && time.Since(c.checked) < certificateRecheck {
		return c.current, nil
	}
	c.checked = time.Now()
	loaded, err := tls.LoadX509KeyPair(c.cert, c.key)
	if err == nil {
		c.current = &loaded
	} else if c.current == nil {
		return nil, err
	}
	return c.current, nil
}
