package hub

import (
	"sync"
	"time"

	"github.com/throng-sim/throng/internal/base/memlimit"
)

// A batch that is dropped here is lost as on the network: the gateway sees the gap, and has the
// feeds start again from the present.
const (
	// maxBacklog bounds the bytes in the gateway actor's mailbox.
	maxBacklog = 256 << 20
	// maxLag is the wait past which a gateway must be catching up.
	maxLag = time.Second
)

// backlog counts the bytes that wait for the gateway actor.
type backlog struct {
	memory *memlimit.Account

	mu     sync.Mutex
	bytes  int
	closed bool
}

func (b *backlog) admit(size int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed || int64(b.bytes) >= min(maxBacklog, b.memory.Max()) {
		return false
	}
	b.memory.Set(&b.bytes, b.bytes+size)
	return true
}

func (b *backlog) release(size int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.memory.Set(&b.bytes, max(b.bytes-size, 0))
}

// close gives back the memory of all that will never be taken.
func (b *backlog) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	b.memory.Set(&b.bytes, 0)
}

// lag notices a gateway that cannot keep up. A round is the batches between two turns of making
// frames. One long wait may follow a large first frame. A longer one after it means that ticks come
// faster than the gateway applies them, and subscribers would fall ever further behind.
type lag struct {
	// waited is how long this round's first batch had waited, and before is the same of the last round.
	waited, before time.Duration
	begun, skip    bool
}

// keep reports whether to apply a batch that has waited so long.
func (l *lag) keep(waited time.Duration) bool {
	if !l.begun {
		l.begun, l.skip = true, l.before > maxLag && waited > l.before
		if !l.skip {
			l.waited = waited
		}
	}
	return !l.skip
}

func (l *lag) endRound() { *l = lag{before: l.waited} }
