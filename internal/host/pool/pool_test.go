package pool

import (
	"sync"
	"sync/atomic"
	"testing"
)

func TestNestedLoopsRunEachCallOnce(t *testing.T) {
	for _, workers := range []int{1, 2, 5} {
		p := New(workers)
		var calls [20][30]atomic.Int32
		for range 50 {
			p.Lead(len(calls), func(i int) {
				p.Run(len(calls[i]), func(j int) { calls[i][j].Add(1) })
			})
		}
		p.Close()
		for i := range calls {
			for j := range calls[i] {
				if n := calls[i][j].Load(); n != 50 {
					t.Fatalf("%d workers: call (%d, %d) ran %d times in 50 loops", workers, i, j, n)
				}
			}
		}
	}
}

func TestIdleWorkersHelpAnInnerLoop(t *testing.T) {
	p := New(3)
	defer p.Close()
	var all sync.WaitGroup
	var met atomic.Int32
	all.Add(3)
	p.Lead(2, func(i int) {
		if i == 0 {
			// These calls can only end if all three run at once.
			p.Run(3, func(int) { all.Done(); all.Wait(); met.Add(1) })
		}
	})
	if met.Load() != 3 {
		t.Fatalf("%d calls met, want 3", met.Load())
	}
}
