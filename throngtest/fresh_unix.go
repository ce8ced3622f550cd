//go:build unix

package throngtest

import (
	"os"
	"os/exec"
	"syscall"
)

// startGroup makes a command the leader of a new process group.
func startGroup(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

// endGroup kills the group that this process leads, if it leads one.
func endGroup() { _ = syscall.Kill(-os.Getpid(), syscall.SIGKILL) }
