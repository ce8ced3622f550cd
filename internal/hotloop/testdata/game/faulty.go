// Package game has a sample that trips each rule.
package game

import (
	"fmt"
	"log"
	"maps"
	"math/rand/v2"
	"os"
	"reflect"
	"strings"
	"sync"
	"time"

	"game/helpers"

	"github.com/throng-sim/throng/ecs"
)

type Health struct{ HP int }

var (
	names    map[int]string
	seen     []int
	anything any
	text     string
	mu       sync.Mutex
	queue    chan int
	shown    fmt.Stringer
	behavior interface{ Act() }
	callback func(int)
)

func Slow(p *ecs.Processor) {
	q := p.Query()
	health := ecs.Write[Health](q)
	remember := func(n int) {
		seen = append(seen, n) // want container growth
	}
	p.Run(func(ctx *ecs.Context) {
		for chunk := range q.Chunks(ctx) {
			helpers.CopyAll(health.Of(chunk)) // want helpers.CopyAll: append at helpers.go
			for _, h := range health.Of(chunk) {
				seen = append(seen, h.HP)       // want container growth in a per-entity loop (append)
				seen = make([]int, h.HP)        // want allocation
				seen = []int{h.HP}              // want allocation
				anything = &Health{}            // want allocation
				anything = h                    // want put in an interface
				text += "!"                     // want joining strings
				text = string([]byte(text)[1:]) // want string conversion
				callback = func(int) {}         // want closure
				text = names[h.HP]              // want map or name look-up
				text = fmt.Sprintf("%d", h.HP)  // want formatting in a per-entity loop (fmt.Sprintf)
				text = shown.String()           // want formatting
				_ = reflect.TypeOf(anything)    // want reflection
				log.Print("hit")                // want logging
				ctx.Log().Info("hit")           // want logging
				_, _ = os.ReadFile("map")       // want I/O
				mu.Lock()                       // want locking
				queue <- h.HP                   // want locking
				behavior.Act()                  // want interface method
				callback(h.HP)                  // want function value
				_ = strings.Fields(text)        // want strings.Fields
				text = helpers.Label(h.HP)      // want helpers.Label: fmt.Sprint at helpers.go
				remember(h.HP)
				outer(helpers.Double(h.HP))
				//hotloop:allow // want needs a reason
				seen = append(seen, 1) // want container growth
				seen = append(seen, 2) //hotloop:allow the capacity is fixed
				seen = append(seen, 3) // want container growth
			}
		}
	})
}

func outer(n int) { inner(n) }

func inner(n int) {
	if n > 0 {
		outer(n - 1)
	}
	anything = new(int) // want allocation
}

type mover struct {
	query  *ecs.Query
	health ecs.Column[Health]
}

func (m *mover) run(ctx *ecs.Context) {
	m.query.Parallel(ctx, m.visit)
	_ = time.Now()      // want wall clock in a processor (time.Now)
	_ = helpers.Stamp() // want wall clock
	_ = rand.IntN(6)    // want global random source
	go outer(0)         // want goroutine
	for range names {   // want map order
	}
	for range maps.Keys(names) { // want map order
	}
	for range m.query.AppendEntities(ctx, nil) {
		delete(names, 0) // want look-up
	}
}

func (m *mover) visit(_ *ecs.Context, chunk ecs.Chunk) { sum(m.health.Of(chunk)) }

func sum(values []Health) {
	for i := 0; i < len(values); i++ {
		println(i) // want logging
	}
}
