//go:build !linux

package servertest

import "os/exec"

// dieWithParent does nothing: only Linux has a signal for that.
func dieWithParent(*exec.Cmd) {}
