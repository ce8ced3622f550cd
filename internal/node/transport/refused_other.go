//go:build !windows

package transport

import "syscall"

const errRefused = syscall.ECONNREFUSED
