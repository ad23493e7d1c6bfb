package process

import "time"

// Usage is what a process uses.
type Usage struct {
	// CPU is user and system time, with that of all descendants, running or ended.
	CPU time.Duration
	// Resident and Peak are bytes of memory, with those of running descendants.
	Resident, Peak int64
	// OwnResident leaves the descendants out.
	OwnResident int64
}
