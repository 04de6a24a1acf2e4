package servers

import "syscall"

// A group of its own keeps the terminal's Ctrl-C from the child, so that the
// parent decides the order of shutdown.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
