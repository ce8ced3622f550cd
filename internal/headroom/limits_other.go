//go:build !linux

package headroom

import "errors"

func fromProcessLimits() (uint64, error) { return 0, errors.ErrUnsupported }
