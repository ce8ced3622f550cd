package game

import (
	"slices"
	"sync"
	"sync/atomic"

	"game/helpers"

	"github.com/throng-sim/throng/ecs"
)

type tally struct{ n int }

func (t *tally) add() { t.n++ }

var (
	count   int
	cache   = map[int]int{}
	order   = []int{2, 1}
	totals  tally
	current = &tally{}
	serial  atomic.Int64
	memo    sync.Map
	once    sync.Once
)

func set(to *int) { *to = 1 }

func Share(ctx *ecs.Context) {
	count++            // want write to a package-level variable in a processor (game.count)
	cache[1] = 2       // want game.cache
	delete(cache, 1)   // want game.cache
	order[0] = 3       // want game.order
	slices.Sort(order) // want game.order, by slices.Sort
	totals.add()       // want game.totals, by game.tally.add
	set(&count)        // want game.count, by game.set
	alias := current
	alias.n = 1                               // want game.current
	serial.Add(1)                             // want game.serial
	memo.Store(1, 2)                          // want game.memo
	helpers.Calls = 0                         // want helpers.Calls
	_ = helpers.Next()                        // want helpers.Next: helpers.Calls at helpers.go
	once.Do(func() { count = int(ctx.Tick) }) // want game.count
}
