//go:build !linux

package harness

import "os/exec"

// startTied starts a process, and closes exited when it has ended.
func startTied(cmd *exec.Cmd, exited chan<- struct{}) error {
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() {
		_ = cmd.Wait() // The exit code is read from cmd.
		close(exited)
	}()
	return nil
}
