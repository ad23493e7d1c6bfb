//go:build unix

package main

import (
	"fmt"

	"mcpedge/scripts/internal/process"
)

// A member is a program of the fleet, which the run starts, breaks and starts again.
type member struct {
	*process.Process
	name string
	port int
}

// start lets the program reach no Consul but the one at consulAddress.
func (m *member) start(logPath, consulAddress, program string, args ...string) (err error) {
	if m.Process, err = process.Start(logPath, []string{"CONSUL_HTTP_ADDR=" + consulAddress}, program, args...); err != nil {
		return fmt.Errorf("start %s: %w", m.name, err)
	}
	return nil
}

func (m *member) kill() {
	if m.Process != nil {
		m.Kill()
	}
}
