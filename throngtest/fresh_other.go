//go:build !unix

package throngtest

import "os/exec"

func startGroup(*exec.Cmd) {}

func endGroup() {}
