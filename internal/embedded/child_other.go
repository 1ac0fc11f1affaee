//go:build !linux

package embedded

import "syscall"

// Only Linux can signal a child when its parent is killed. Elsewhere the next start stops the orphan.
func signalOnParentDeath(*syscall.SysProcAttr, syscall.Signal) {}
