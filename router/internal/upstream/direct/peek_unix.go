//go:build unix

package direct

import (
	"errors"
	"net"
	"syscall"
)

const canPeek = true

// quietness returns a check that the server has neither closed an idle socket
// nor sent anything on it. No goroutine is reading it that would have noticed.
func quietness(socket net.Conn) func() bool {
	raw, err := socket.(syscall.Conn).SyscallConn()
	var quiet bool
	var one [1]byte
	read := func(fd uintptr) {
		_, err := syscall.Read(int(fd), one[:])
		quiet = errors.Is(err, syscall.EAGAIN)
	}
	return func() bool { return err == nil && raw.Control(read) == nil && quiet }
}
