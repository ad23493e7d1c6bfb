package main

import "runtime"

// heapFloor is counted as live heap, and so spaces the collections of a gateway
// that holds little. Each one scans every connection's stacks, which at the
// runtime's floor of 4 MiB happens every few hundred calls.
const heapFloor = 8 << 20

// raiseHeapFloor holds until the returned function is called. The memory is
// never touched, so it is never resident.
func raiseHeapFloor() (lower func()) {
	ballast := make([]byte, heapFloor)
	return func() { runtime.KeepAlive(ballast) }
}
