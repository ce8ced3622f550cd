package shard

import (
	"fmt"
	"math"
	"reflect"
	"unsafe"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/shard/space"
)

// The limits of one explanation. Labels and texts are in characters.
const (
	maxExplainedLines, maxExplainedPoints = 100, 20_000
	maxExplainedLabel, maxExplainedText   = 64, 512
)

// Explanation collects what an operator is told about an entity, or shown on the map. It is valid during the call
// that it is given to, which is between two ticks. [Peek] and [PeekRoom] read the state.
//
// It holds 100 lines of text and 20,000 points, and says so if there were more. A label is cut at 64 characters, and a text at 512.
type Explanation struct {
	// Entity is the one to explain. It is zero in an overlay.
	Entity ecs.Entity
	// Room is the entity's, or the one that the map shows. It is zero for the open world.
	Room space.Room
	// Tick is the last one that has run.
	Tick uint64

	state  *state
	box    []float64
	out    *throngv1.Explanation
	points int
	cut    bool
}

// explainer is a hook of [Explain] or [Simulation.Overlay]. Only the first kind has a subject, which is a fragment or tag.
type explainer struct {
	name    string
	subject func(*ecs.Registry) (ecs.TypeInfo, bool)
	run     func(*Explanation)
}

// Explain tells operators what an entity's T means. The hook gets a copy of the fragment or tag whenever the
// inspector or the coordinator asks for an entity that has one. Hooks run in the order of their registration.
//
// A hook is in no schema and no hash. It must only read, may run on several shards at once, and should be
// quick, since the shard waits for it. If it panics, the explanation says so and the world goes on.
func Explain[T any](s *Simulation, explain func(x *Explanation, value T)) {
	s.register(func(p *program) error {
		p.explainers = append(p.explainers, explainer{reflect.TypeFor[T]().String(), ecs.TypeOf[T], func(x *Explanation) {
			if value, ok := Peek[T](x); ok {
				explain(x, value)
			}
		}})
		return nil
	})
}

// Overlay adds a hook that draws things whose state changes, such as doors, over the scenery. It runs on
// shard 0 for the open world, and on a room's own shard for that room. The rules of [Explain] hold for it.
func (s *Simulation) Overlay(name string, draw func(*Explanation)) {
	s.register(func(p *program) error {
		p.overlays = append(p.overlays, explainer{name: name, run: draw})
		return checkName("overlay", name)
	})
}

func (p *program) checkExplainers() error {
	for _, e := range p.explainers {
		if t, ok := e.subject(p.registry); !ok || t.Kind == ecs.KindResource {
			return fmt.Errorf("%s is explained, but is not a registered fragment or tag", e.name)
		}
	}
	return nil
}

// Text adds a labelled line, formatted as by fmt.Sprintf.
func (x *Explanation) Text(label, format string, args ...any) {
	if len(x.out.Lines) >= maxExplainedLines {
		x.cut = true
		return
	}
	x.addLine(label, fmt.Sprintf(format, args...))
}

func (x *Explanation) addLine(label, text string) {
	x.out.Lines = append(x.out.Lines, &throngv1.ExplanationLine{Label: clip(label, maxExplainedLabel), Text: clip(text, maxExplainedText)})
}

// clip returns the first characters of a text as valid UTF-8, which protobuf insists on.
func clip(text string, characters int) string {
	return string([]rune(fmt.Sprintf("%.*s", characters, text)))
}

// Draw puts a point on the map, or a line through several, in a colour that is written 0xRRGGBB.
// The map's legend shows the label. A shape with a coordinate that is not finite is left out.
func (x *Explanation) Draw(label string, color uint32, points ...space.Position) {
	minX, minY, maxX, maxY := math.Inf(1), math.Inf(1), math.Inf(-1), math.Inf(-1)
	for _, p := range points {
		minX, minY, maxX, maxY = min(minX, p.X), min(minY, p.Y), max(maxX, p.X), max(maxY, p.Y)
	}
	switch {
	case !finite(minX) || !finite(minY) || !finite(maxX) || !finite(maxY):
	case len(x.box) == 4 && (maxX < x.box[0] || maxY < x.box[1] || minX > x.box[2] || minY > x.box[3]):
	case x.points+len(points) > maxExplainedPoints:
		x.cut = true
	default:
		shape := &throngv1.MapShape{Label: clip(label, maxExplainedLabel), Color: color & 0xffffff}
		for _, p := range points {
			shape.Points = append(shape.Points, p.X, p.Y)
		}
		x.out.Shapes = append(x.out.Shapes, shape)
		x.points += len(points)
	}
}

// Peek returns a copy of the explained entity's T, or of the shard's if T is a resource, and whether there is one.
// The copy is shallow: do not write through a slice, map or pointer in it.
func Peek[T any](x *Explanation) (value T, ok bool) {
	t, ok := ecs.TypeOf[T](x.state.program.registry)
	if !ok {
		return value, false
	}
	if t.Kind == ecs.KindResource {
		resource, _ := x.state.store.Resource(t.ID)
		return *(*T)(resource), true // SAFETY: the resource is of type T.
	}
	return copyOf[T](x.state.world.View(x.Entity))
}

// copyOf is ecs.TryGet for tags too.
func copyOf[T any](view ecs.View) (value T, ok bool) {
	if unsafe.Sizeof(value) == 0 {
		return value, ecs.Has[T](view)
	}
	return ecs.TryGet[T](view)
}

// PeekRoom returns a copy of the T of each entity in the explanation's room, and nothing for the open world.
// T must not be sparse. It costs a visit to every entity of the shard that has a T.
func PeekRoom[T any](x *Explanation) (values []T) {
	t, ok := ecs.TypeOf[T](x.state.program.registry)
	if !ok || x.Room.Key.IsZero() {
		return nil
	}
	for _, c := range x.state.store.AppendChunks(nil) {
		if c.Dying() || !c.Has(t.ID) {
			continue
		}
		for row, room := range columnOf[space.Room](c, roomID) {
			if room == x.Room {
				value, _ := copyOf[T](x.state.world.View(c.Entities()[row]))
				values = append(values, value)
			}
		}
	}
	return values
}

var _ contract.Explainer = (*state)(nil)

// Explain implements contract.Explainer.
func (s *state) Explain(entity uint64) *throngv1.Explanation {
	x := &Explanation{Entity: ecs.Entity(entity), state: s}
	x.Room, _ = Peek[space.Room](x)
	return x.collect(s.program.explainers)
}

// Overlays implements contract.Explainer.
func (s *state) Overlays(room contract.Room, box []float64) *throngv1.Explanation {
	if len(s.program.overlays) == 0 {
		return nil
	}
	// SAFETY: a contract.Room is a space.Room as it lies in memory.
	x := &Explanation{Room: *(*space.Room)(unsafe.Pointer(&room)), state: s, box: box}
	return x.collect(s.program.overlays)
}

func (x *Explanation) collect(hooks []explainer) *throngv1.Explanation {
	x.Tick, x.out = max(x.state.queue.Now, 1)-1, &throngv1.Explanation{}
	for _, hook := range hooks {
		x.try(hook)
	}
	if x.cut {
		x.addLine("(cut short)", fmt.Sprintf("there is room for %d lines and %d points", maxExplainedLines, maxExplainedPoints))
	}
	return x.out
}

func (x *Explanation) try(hook explainer) {
	defer func() {
		if r := recover(); r != nil {
			x.addLine("(error)", fmt.Sprintf("the hook for %s panicked: %v", hook.name, r))
		}
	}()
	hook.run(x)
}
