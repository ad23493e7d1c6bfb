//go:build unix

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A process is a program that the run starts, breaks and starts again.
type process struct {
	name string
	port int

	command *exec.Cmd
	exited  chan struct{}
	status  error
}

// start appends the program's output to logPath. The program reaches no Consul
// but the one at consulAddress, and takes no setting from our environment.
func (p *process) start(logPath, consulAddress, program string, args ...string) error {
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	command := exec.Command(program, args...)
	command.Stdout, command.Stderr = log, log
	command.Env = append(slices.DeleteFunc(os.Environ(), isSetting), "CONSUL_HTTP_ADDR="+consulAddress)
	if err := command.Start(); err != nil {
		return fmt.Errorf("start %s: %w", p.name, err)
	}
	p.command, p.exited = command, make(chan struct{})
	go func() {
		p.status = command.Wait()
		close(p.exited)
	}()
	return nil
}

func isSetting(variable string) bool {
	return slices.ContainsFunc([]string{"CONSUL_", "MCP_", "MCPEDGE_", "OTEL_"}, func(prefix string) bool {
		return strings.HasPrefix(variable, prefix)
	})
}

func (p *process) signal(signal syscall.Signal) error {
	if err := p.command.Process.Signal(signal); err != nil {
		return fmt.Errorf("signal %s: %w", p.name, err)
	}
	return nil
}

func (p *process) kill() {
	if p.command != nil {
		_ = p.command.Process.Kill() // It may have exited already.
		<-p.exited
	}
}

// terminate asks the process to stop, and expects it to do so cleanly.
func (p *process) terminate(ctx context.Context) error {
	if err := p.signal(syscall.SIGTERM); err != nil {
		return err
	}
	select {
	case <-p.exited:
		if p.status != nil {
			return fmt.Errorf("%s stopped with %w", p.name, p.status)
		}
		return nil
	case <-time.After(stepTimeout):
		return fmt.Errorf("%s still runs %s after SIGTERM", p.name, stepTimeout)
	case <-ctx.Done():
		return ctx.Err()
	}
}
