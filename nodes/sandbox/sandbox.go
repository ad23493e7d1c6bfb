// Package sandbox runs a program or an image confined.
package sandbox
