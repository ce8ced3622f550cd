package harness

import (
	"os/exec"
	"runtime"
	"syscall"
)

// startTied starts a process that dies with this one, even if a test times out, and closes exited when it has ended.
func startTied(cmd *exec.Cmd, exited chan<- struct{}) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // The signal comes when the starting thread ends.
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // The exit code is read from cmd.
			close(exited)
		}
	}()
	return <-started
}
