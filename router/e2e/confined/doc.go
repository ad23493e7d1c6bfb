// Package confined tests servers from git and confined commands through a whole gateway.
package confined
