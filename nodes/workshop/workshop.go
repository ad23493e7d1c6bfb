// Package workshop is the node where callers chain tools in JavaScript, and
// save, share and schedule what they built.
package workshop
