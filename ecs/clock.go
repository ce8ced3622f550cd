package ecs

// clock is a world's time, and when its processors last ran. All of it is saved.
type clock struct {
	tick     uint64
	delta    float64
	runs     uint64             // of processors in this tick; numbers their tasks
	lastRuns map[string]*uint64 // a version, by processor name
}

func (c *clock) set(tick uint64, delta float64) {
	if tick != c.tick {
		c.runs = 0
	}
	c.tick, c.delta = tick, delta
}

func (c *clock) lastRunOf(name string) *uint64 {
	if c.lastRuns[name] == nil {
		c.lastRuns[name] = new(uint64)
	}
	return c.lastRuns[name]
}

func (c *clock) forgetRuns() {
	for _, mark := range c.lastRuns {
		*mark = 0
	}
}
