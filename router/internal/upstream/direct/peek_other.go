//go:build !unix

package direct

import "net"

// Without a read that does not wait, a closed idle socket would show only
// after a request has been written to it. So http.Transport takes them all.
const canPeek = false

func quietness(net.Conn) func() bool { return nil }
