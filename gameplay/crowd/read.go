package crowd

import (
	"errors"
	"fmt"
	"time"

	"github.com/throng-sim/throng/gameplay/internal/conf"
	"github.com/throng-sim/throng/gameplay/internal/vec"
	"github.com/throng-sim/throng/shard"
)

const maxWidth = 1000

func (n *network) read(c *shard.Config) error {
	section := c.Section("lanes")
	written := struct {
		Width   float64
		Lines   []shard.Node
		Geojson shard.Node
		Units   string
		Gates   shard.Node
	}{Width: 3}
	if err := section.Decode(&written); err != nil {
		return err
	}
	n.width = written.Width
	if n.width <= 0 || n.width > maxWidth {
		return section.Get("width").Errorf("must be above 0 and at most %d", maxWidth)
	}
	if written.Geojson.Present() {
		if err := n.readMap(c, section); err != nil {
			return err
		}
	}
	for _, item := range written.Lines {
		var l Lane
		if err := item.Decode(&l); err != nil {
			return err
		}
		if err := n.add(l, true, func(err error) error { return item.Errorf("%w", err) }); err != nil {
			return err
		}
	}
	return nil
}

// readGates puts the gates of the section "lanes.gates" on lanes from any source.
func (n *network) readGates(section shard.Node) error {
	entries, err := conf.Entries(section)
	for _, e := range entries {
		var g Gate
		if err := e.Value.Decode(&g); err != nil {
			return err
		}
		id, err := n.find(e.Key)
		if err == nil {
			n.lanes[id].gate, err = newGate(g, n.tickRate)
		}
		if err != nil {
			return e.Value.Errorf("%w", err)
		}
	}
	return err
}

// gate is a Gate in ticks.
type gate struct {
	open, cycle, offset uint64
	shut                bool
	slots               int
}

func newGate(g Gate, tickRate float64) (*gate, error) {
	var ticks [3]uint64
	for i, d := range []time.Duration{g.Open, g.Closed, g.Offset} {
		t, err := conf.Ticks(d, tickRate)
		if err != nil {
			return nil, fmt.Errorf("gate: %w", err)
		}
		ticks[i] = uint64(t)
	}
	switch {
	case (g.Open == 0) != (g.Closed == 0):
		return nil, errors.New("a gate's cycle needs both open and closed")
	case g.Shut && g.Open > 0:
		return nil, errors.New("a gate with a cycle cannot be shut: use offset to start it closed")
	case g.Slots < 0 || g.Slots > maxSlots:
		return nil, fmt.Errorf("a gate has at most %d slots", maxSlots)
	case g.Slots == 0:
		g.Slots = defaultSlots
	}
	compiled := &gate{open: ticks[0], cycle: ticks[0] + ticks[1], shut: g.Shut, slots: g.Slots}
	if compiled.cycle > 0 {
		compiled.offset = ticks[2] % compiled.cycle
	}
	return compiled, nil
}

func (n *network) check(l *Lane) error {
	if !vec.Finite(l.Width) || l.Width < 0 || l.Width > maxWidth {
		return fmt.Errorf("the width must be above 0 and at most %d", maxWidth)
	}
	for _, p := range l.Points {
		if inside := p.X >= 0 && p.X <= n.world.Width && p.Y >= 0 && p.Y <= n.world.Height; !inside {
			return fmt.Errorf("the point [%v, %v] is outside the world of %v x %v", p.X, p.Y, n.world.Width, n.world.Height)
		}
	}
	return nil
}
