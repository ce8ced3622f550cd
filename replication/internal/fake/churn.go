package fake

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/packed"
)

// PlayerKeys are the players of a churned world. Their entities count from 1.
var PlayerKeys = []string{"ann", "bert", "cy"}

// Churn changes a world at random, in all the ways that a simulation can.
type Churn struct {
	*World
	Random *rand.Rand
	next   uint64
	serial uint32
	speeds map[uint64][2]float64
}

// NewChurn fills a world with players and other entities.
func NewChurn(w *World, seed uint64, entities int) *Churn {
	c := &Churn{World: w, Random: rand.New(rand.NewPCG(seed, 1)), speeds: map[uint64][2]float64{}}
	for i, key := range PlayerKeys {
		id := c.spawn()
		c.Place(id, c.coordinate(), c.coordinate())
		c.Keys[key] = id
		c.Players[key] = contract.Player{Key: key, Entity: id, Session: 7, Connection: 9, Policy: 1 + i/2, Follow: id, Group: uint32(i % 2)}
	}
	for range entities {
		c.spawn()
	}
	return c
}

func (c *Churn) chance(p float64) bool { return c.Random.Float64() < p }
func (c *Churn) coordinate() float64   { return c.Random.Float64() * Size }

// Any returns some entity.
func (c *Churn) Any() uint64 {
	ids := slices.Sorted(maps.Keys(c.Entities))
	return ids[c.Random.IntN(len(ids))]
}

func (c *Churn) spawn() uint64 {
	c.next++
	id := c.next
	if id > uint64(len(PlayerKeys)) {
		id |= c.Random.Uint64() << 32
	}
	e := Entity{Template: uint16(c.Random.IntN(3))}
	if c.chance(0.9) {
		e.Position = &Position{X: c.coordinate(), Y: c.coordinate()}
	}
	for range 5 {
		c.alter(&e)
	}
	c.Entities[id] = e
	if c.chance(0.6) {
		c.speeds[id] = [2]float64{c.Random.NormFloat64(), c.Random.NormFloat64()}
	}
	return id
}

func maybe[T any](c *Churn, v T) *T {
	if c.chance(0.2) {
		return nil
	}
	return &v
}

// room returns one of two rooms, or none.
func (c *Churn) room() contract.Room { return []contract.Room{{}, {1, 1}, {1, 2}}[c.Random.IntN(3)] }

func (c *Churn) alter(e *Entity) {
	r := c.Random
	if (c.Keyed || c.OpenWorld) && c.chance(0.2) {
		e.Room = c.room()
	}
	switch r.IntN(9) {
	case 0:
		shields := []float32{0, 3.3, -7.75, 1e30, float32(math.NaN()), float32(math.Inf(1)), r.Float32() * 100, r.Float32() * 1e10}
		e.Health = maybe(c, Health{int16(r.Uint32()), shields[r.IntN(len(shields))], c.chance(0.5), r.Uint64(), r.Float32(), [2]uint8{uint8(r.Uint32()), 255}})
	case 1:
		if e.Health != nil {
			h := *e.Health
			h.Current--
			e.Health = &h
		}
	case 2:
		e.Purse = maybe(c, Purse{r.Uint32()})
	case 3:
		var t Text
		t.Len = packed.TextLen(copy(t.Data[:], []string{"", "hold", "<b>é</b>", "twelve bytes"}[r.IntN(4)]))
		e.Orders = maybe(c, Orders{t})
	case 4:
		e.Burning = !e.Burning
	case 5:
		l := List{Len: packed.ListLen(r.IntN(7))}
		for i := range l.Len {
			l.Items[i] = int32(r.IntN(5) - 2)
		}
		e.Bag = maybe(c, Bag{l})
	case 6:
		e.Mode = maybe(c, Mode{uint8(r.IntN(2))})
	case 7:
		e.Access = contract.Access{Controller: uint64(r.IntN(len(PlayerKeys) + 1)), Group: uint32(r.IntN(3)), Audience: contract.Audience(r.IntN(3))}
	case 8:
		e.Access = contract.Access{}
	}
}

// Step makes one tick's changes.
func (c *Churn) Step() {
	for _, id := range slices.Sorted(maps.Keys(c.Entities)) {
		e := c.Entities[id]
		if speed := c.speeds[id]; e.Position != nil && c.chance(0.01) {
			e.Position = &Position{c.coordinate(), c.coordinate(), float64(c.Random.IntN(3))}
		} else if e.Position != nil && speed != [2]float64{} {
			e.Position = &Position{c.onward(e.Position.X + speed[0]), c.onward(e.Position.Y + speed[1]), e.Position.Z}
		}
		if c.chance(0.05) {
			c.alter(&e)
		}
		c.Entities[id] = e
		if c.chance(0.02) {
			c.emit(id)
		}
		if id > uint64(len(PlayerKeys)) && c.chance(0.01) {
			delete(c.Entities, id)
			c.spawn()
		}
	}
	if c.chance(0.3) {
		c.emit(0)
	}
	if c.chance(0.1) {
		c.Score++
	}
	if c.chance(0.05) {
		c.Keys["boss"] = c.Any()
	}
	c.stepPlayers()
}

// onward lets entities stray a little past the edge of a bounded world.
func (c *Churn) onward(v float64) float64 {
	if c.Wrap {
		return math.Mod(v+Size, Size)
	}
	return min(max(v, -5), Size+5)
}

func (c *Churn) stepPlayers() {
	for _, key := range PlayerKeys {
		p := c.Players[key]
		p.Applied++
		if c.chance(0.02) {
			p.Policy = c.Random.IntN(3)
		}
		if c.chance(0.02) {
			p.Group = uint32(c.Random.IntN(3))
			p.Groups[c.Random.IntN(2)] = uint32(c.Random.IntN(3))
		}
		if c.chance(0.02) {
			p.Follow = []uint64{p.Entity, c.Any()}[c.Random.IntN(2)]
		}
		c.Players[key] = p
	}
}

func (c *Churn) emit(entity uint64) {
	c.serial++
	c.Emit(entity, c.serial)
	e := &c.Events[len(c.Events)-1]
	if c.chance(0.3) {
		e.Shard = c.Random.IntN(Shards + c.Added)
	}
	if c.chance(0.7) {
		e.HasPosition, e.Position = true, [3]float64{c.coordinate(), c.coordinate()}
	}
	if c.Keyed || c.OpenWorld {
		e.Room = c.room()
	}
	if c.Keyed && e.Entity == 0 && e.Room == (contract.Room{}) {
		e.HasPosition = false // Who gets it would depend on the shard.
	}
	if c.chance(0.2) {
		e.Player = uint64(1 + c.Random.IntN(len(PlayerKeys)))
	}
	if c.chance(0.2) {
		e.Group = uint32(1 + c.Random.IntN(2))
	}
}
