package crowd

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/throng-sim/throng/gameplay/internal/conf"
	"github.com/throng-sim/throng/gameplay/internal/vec"
	"github.com/throng-sim/throng/shard"
)

const maxWidth = 1000

func (n *network) read(c *shard.Config) error {
	section := c.Section("lanes")
	written := struct {
		Width        float64
		Lines        []shard.Node
		Geojson      shard.Node
		Units        string
		Gates        shard.Node
		Join         float64
		IgnoreAccess bool
	}{Width: 3}
	if err := section.Decode(&written); err != nil {
		return err
	}
	n.width, n.firstRelease = written.Width, c.FirstRelease()
	if n.width <= 0 || n.width > maxWidth {
		return section.Get("width").Errorf("must be above 0 and at most %d", maxWidth)
	}
	if written.Join < 0 || written.Join > maxJoin {
		return section.Get("join").Errorf("must be from 0 to %d metres", maxJoin)
	}
	var lines []*line
	if written.Geojson.Present() {
		var err error
		if lines, err = readMap(c, section, written.IgnoreAccess); err != nil {
			return err
		}
	}
	mapped := len(lines)
	if mapped > 0 && !slices.ContainsFunc(lines, func(l *line) bool { return !l.barred }) {
		n.warn("by its tags, nobody may walk on any line of the map, so they are not heeded")
		for _, l := range lines {
			l.barred = false
		}
	}
	n.gated = map[string]bool{}
	for _, item := range written.Lines {
		l := &line{written: true, blame: func(err error) error { return item.Errorf("%w", err) }}
		if err := item.Decode(&l.Lane); err != nil {
			return err
		}
		if l.Gate != nil && l.Name != "" {
			n.gated[norm.NFC.String(l.Name)] = true
		}
		lines = append(lines, l)
	}
	for _, g := range written.Gates.Fields() {
		n.gated[norm.NFC.String(g.Key)] = true
	}
	if err := n.add(lines, written.Join); err != nil || mapped == 0 {
		return err
	}
	return n.checkMap(lines[:mapped], written.Geojson)
}

// checkMap says what has been left out of a map.
func (n *network) checkMap(lines []*line, at shard.Node) error {
	barred := slices.DeleteFunc(slices.Clone(lines), func(l *line) bool { return !l.barred })
	switch {
	case len(n.arcs) == 0:
		return at.Errorf("the map has no line of any length: each has all its points within %v m of one place", joinDistance)
	case len(barred) > 0:
		n.warn("lines of the map are left out, since their tags let nobody walk there: lanes.ignore_access takes them all",
			"lines", len(barred), "first", barred[0].blame(errors.New("left out")).Error())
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
