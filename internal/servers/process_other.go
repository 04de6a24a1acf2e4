//go:build !linux

package servers

import "syscall"

// With no parent-death signal, the child stays in its parent's group, where
// Ctrl-C reaches it.
func childAttributes() *syscall.SysProcAttr { return nil }
