//go:build !linux

package memlimit

import "errors"

func fromProcessLimits() (uint64, error) { return 0, errors.ErrUnsupported }
