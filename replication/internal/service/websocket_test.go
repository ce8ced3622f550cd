package service

import (
	"context"
	"errors"
	"fmt"
	"net"
	"testing"
)

func TestAPingThatWaitedBehindAFrameIsTriedAgain(t *testing.T) {
	blocked := fmt.Errorf("failed to acquire lock: %w", context.DeadlineExceeded)
	for _, last := range []error{nil, net.ErrClosed, blocked} {
		ctx, cancel := context.WithCancel(t.Context())
		pings := 0
		err := keepPinging(ctx, func(context.Context) error {
			pings++
			if pings < 3 {
				return blocked
			}
			if errors.Is(last, blocked) {
				cancel()
			}
			return last
		})
		cancel()
		if pings != 3 || !errors.Is(err, last) {
			t.Errorf("%d pings gave %v, want 3 and %v", pings, err, last)
		}
	}
}
