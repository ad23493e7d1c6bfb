//go:build !linux

package process

import "errors"

var errNeedsLinux = errors.New("measuring a process needs Linux")

// ReadUsage needs Linux.
func ReadUsage(int) (Usage, error) { return Usage{}, errNeedsLinux }

// ResetPeak needs Linux.
func ResetPeak(int) error { return errNeedsLinux }

// Descriptors needs Linux.
func (*Process) Descriptors() (open, limit int, err error) { return 0, 0, errNeedsLinux }

// Pause needs Linux.
func (*Process) Pause() error { return errNeedsLinux }

// Resume needs Linux.
func (*Process) Resume() error { return errNeedsLinux }
