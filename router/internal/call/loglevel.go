package call

import "slices"

// LogLevel is the severity of a node's log message.
type LogLevel string

var logLevels = []LogLevel{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}

// Valid reports whether the protocol has this level.
func (l LogLevel) Valid() bool { return slices.Contains(logLevels, l) }

// Admits reports whether a message of the given level is at least as severe
// as l. The empty level admits everything.
func (l LogLevel) Admits(message LogLevel) bool {
	return slices.Index(logLevels, message) >= slices.Index(logLevels, l)
}
