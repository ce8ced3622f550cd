// Package oracle computes, without the engine, the answers that tests expect of it.
package oracle

// Phold holds the parameters of the phold simulation. The world is a Size x Size torus.
type Phold struct {
	Entities, Events, Seed, Size, Speed, MaxDelay uint64
}

// DefaultPhold matches the simulation's default scenario.
var DefaultPhold = Phold{Entities: 10_000, Events: 2, Seed: 1, Size: 1024, Speed: 40, MaxDelay: 20}

// Injection is an inject input and the tick in which it was applied.
type Injection struct{ Tick, Token uint64 }

// Run returns the stats after a number of ticks.
func (p Phold) Run(ticks uint64, injected ...Injection) (received, checksum uint64) {
	due := map[uint64][]uint64{}
	send := func(token, now uint64) {
		at := now + 1 + (token>>32)%p.MaxDelay
		due[at] = append(due[at], token)
	}
	type path struct{ x, y, vx, vy uint64 }
	paths := make([]path, p.Entities)
	// A step backwards is a step forwards by the rest of the way around.
	step := func(r uint64) uint64 { return (r%(2*p.Speed+1) + p.Size - p.Speed%p.Size) % p.Size }
	for i := range paths {
		a := Mix(p.Seed<<32 + uint64(i))
		b := Mix(a)
		c := Mix(b)
		d := Mix(c)
		paths[i] = path{a % p.Size, b % p.Size, step(c), step(d)}
		for j := range p.Events {
			send(Mix(d+j), 0)
		}
	}
	for _, in := range injected {
		send(in.Token, in.Tick)
	}
	for tick := uint64(1); tick <= ticks; tick++ {
		for _, token := range due[tick] {
			i := token % p.Entities
			at := paths[i]
			x, y := (at.x+at.vx*tick)%p.Size, (at.y+at.vy*tick)%p.Size
			received++
			checksum += Mix(token^(x<<32|y)) * (2*i + 1)
			send(Mix(token+tick), tick)
		}
		delete(due, tick)
	}
	return received, checksum
}

// Mix is one step of SplitMix64.
func Mix(z uint64) uint64 {
	z += 0x9E3779B97F4A7C15
	z = (z ^ z>>30) * 0xBF58476D1CE4E5B9
	z = (z ^ z>>27) * 0x94D049BB133111EB
	return z ^ z>>31
}
