package client

import (
	"math"

	"github.com/throng-sim/throng/replication/internal/codec"
)

// Mode says how to draw an entity.
type Mode string

// The modes, from the most detail to the least.
const (
	High      Mode = "high"
	Low       Mode = "low"
	Instanced Mode = "instanced"
	None      Mode = "none"
)

// hysteresis is how far past its level's distance, as a factor, an entity goes before it is demoted.
const hysteresis = 1.1

// Transition is a change of an entity's mode. One that enters comes from None, and one that leaves goes to it.
type Transition struct {
	Entity   *Entity
	From, To Mode
}

// Promotion reports whether the entity gains detail.
func (t Transition) Promotion() bool {
	rank := map[Mode]int{Instanced: 1, Low: 2, High: 3}
	return rank[t.To] > rank[t.From]
}

// Transform is X, Y and Z, then the heading in radians from the X axis. The heading is that of
// the X and Y of the fragment "orientation" if the entity has it, or else the way it last moved.
type Transform [4]float32

// Batch holds the instanced entities of one template, ready for one draw call.
type Batch struct {
	Entities []*Entity
	// Transforms has four numbers an entity, as in Transform.
	Transforms []float32
}

// Stage decides how to draw each entity of a mirror, by its template's representation and its
// distance from a viewer. An entity whose template has no representation is instanced.
type Stage struct {
	mirror      *Mirror
	figures     map[*Entity]*figure
	order       []*figure
	batches     map[string]*Batch
	transitions []Transition
	pass        uint64
}

type figure struct {
	entity    *Entity
	level     int
	mode      Mode
	transform Transform
	placed    float64 // the tick of the transform
	pass      uint64
}

// NewStage returns a stage with nothing on it until Update.
func NewStage(m *Mirror) *Stage {
	return &Stage{mirror: m, figures: map[*Entity]*figure{}, batches: map[string]*Batch{}}
}

// Update places the entities as they were at a tick, each no more often than its level's rate,
// and returns those whose mode has changed. The result is valid until the next call.
func (s *Stage) Update(viewerX, viewerY, tick float64) []Transition {
	s.pass++
	s.transitions = s.transitions[:0]
	for _, b := range s.batches {
		b.Entities, b.Transforms = b.Entities[:0], b.Transforms[:0]
	}
	for e := range s.mirror.Entities() {
		if position, ok := e.PositionAt(tick); ok {
			s.place(e, position, math.Hypot(s.mirror.space.Apart(viewerX, viewerY, position[0], position[1])), tick)
		}
	}
	kept := s.order[:0]
	for _, f := range s.order {
		if f.pass == s.pass {
			kept = append(kept, f)
		} else {
			s.setMode(f, None)
			delete(s.figures, f.entity)
		}
	}
	clear(s.order[len(kept):])
	s.order = kept
	return s.transitions
}

func (s *Stage) place(e *Entity, position [3]float64, distance, tick float64) {
	f := s.figures[e]
	if f == nil {
		f = &figure{entity: e, level: -1, mode: None}
		s.figures[e], s.order = f, append(s.order, f)
	}
	var levels []codec.Representation
	if e.state.Template > 0 {
		levels = e.schema.Templates[e.state.Template-1].Representation
	}
	level, shown := chooseLevel(levels, distance, f.level)
	if level != f.level || tick < f.placed || (tick-f.placed)*shown.Rate >= e.schema.TickRate || shown.Rate == 0 {
		f.transform = Transform{float32(position[0]), float32(position[1]), float32(position[2]), e.heading(f.transform[3])}
		f.placed = tick
	}
	f.level, f.pass = level, s.pass
	s.setMode(f, Mode(shown.Mode))
	if f.mode == Instanced {
		b := s.Batch(e.Template())
		b.Entities, b.Transforms = append(b.Entities, e), append(b.Transforms, f.transform[:]...)
	}
}

func chooseLevel(levels []codec.Representation, distance float64, current int) (int, codec.Representation) {
	if len(levels) == 0 {
		return 0, codec.Representation{Mode: string(Instanced)}
	}
	for i, level := range levels {
		if level.Distance <= 0 || distance <= level.Distance || i == current && distance <= level.Distance*hysteresis {
			return i, level
		}
	}
	return len(levels), codec.Representation{Mode: string(None)}
}

func (s *Stage) setMode(f *figure, mode Mode) {
	if mode != f.mode {
		s.transitions, f.mode = append(s.transitions, Transition{f.entity, f.mode, mode}), mode
	}
}

func (e *Entity) heading(last float32) float32 {
	if v, ok := e.Value("orientation"); ok {
		if x, y := v.layout.Field("x"), v.layout.Field("y"); x != nil && y != nil && x.Type.Kind.Float() && y.Type.Kind.Float() {
			return float32(math.Atan2(codec.Float(y.Of(v.data)), codec.Float(x.Of(v.data))))
		}
	}
	if e.trail != nil && e.trail.count > 1 {
		if d := e.mirror.step(e.trail.back(1).position, e.trail.back(0).position); d[0] != 0 || d[1] != 0 {
			return float32(math.Atan2(d[1], d[0]))
		}
	}
	return last
}

// Figure returns how and where to draw an entity, as of the last Update.
func (s *Stage) Figure(e *Entity) (Mode, Transform) {
	if f := s.figures[e]; f != nil {
		return f.mode, f.transform
	}
	return None, Transform{}
}

// Batch returns the instanced entities of a template. Each Update fills the same Batch again.
func (s *Stage) Batch(template string) *Batch {
	if s.batches[template] == nil {
		s.batches[template] = new(Batch)
	}
	return s.batches[template]
}
