package throngtest

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/contract/stages"
	"github.com/throng-sim/throng/internal/history/probe"
	"github.com/throng-sim/throng/internal/packed"
	"github.com/throng-sim/throng/internal/step/ecsaccess"
)

// snapshot is a world between two ticks, without all that names a shard.
type snapshot struct {
	tick       uint64
	identified bool
	// entities are sorted by their keys.
	entities []portrait
	globals  probe.State
	stats    map[string]any
}

// portrait is an entity in a snapshot.
type portrait struct {
	handle   ecs.Entity
	identity uint64
	values   probe.State
	// key is equal for two entities that have the same identity and values.
	key string
}

// camera takes the snapshots of one world.
type camera struct {
	world *World
	masks map[*packed.Type]*packed.Mask
	// identities has all entities so far, since a field may name one that is dead.
	identities map[uint64]uint64
}

func newCamera(w *World) *camera {
	return &camera{w, map[*packed.Type]*packed.Mask{}, map[uint64]uint64{}}
}

func (c *camera) take() *snapshot {
	w := c.world
	s := &snapshot{tick: w.Tick(), identified: w.program.Scenario().World.Identity, stats: w.Stats()}
	all := slices.Concat(probe.CaptureShards(w.local, 0)...)
	for _, item := range all {
		if item.Kind == stages.Element && item.Name == ecsaccess.IdentityName {
			c.identities[item.Entity] = binary.LittleEndian.Uint64(item.Value)
		}
	}
	for _, item := range all {
		if item.Kind == stages.Entity {
			s.entities = append(s.entities, portrait{handle: ecs.Entity(item.Entity), identity: c.identities[item.Entity]})
			clear(item.Type.Field("shard").Of(item.Value))
		}
		switch {
		case item.Kind == stages.Global && item.Shard == 0:
			s.globals = append(s.globals, c.mask(item))
		case item.Kind <= stages.Element && item.Name != ecsaccess.IdentityName:
			last := &s.entities[len(s.entities)-1]
			last.values = append(last.values, c.mask(item))
		}
	}
	for i := range s.entities {
		s.entities[i].writeKey()
	}
	slices.SortStableFunc(s.entities, func(a, b portrait) int { return strings.Compare(a.key, b.key) })
	return s
}

// mask puts identities in the place of handles, or 1 where none is known.
func (c *camera) mask(item stages.Item) stages.Item {
	item.Entity, item.Shard = 0, 0
	if item.Type == nil {
		item.Value = nil
		return item
	}
	if c.masks[item.Type] == nil {
		c.masks[item.Type] = packed.MaskOf(item.Type)
	}
	mask := c.masks[item.Type]
	mask.ClearTimers(item.Value)
	for _, at := range mask.Handles {
		if handle := binary.LittleEndian.Uint64(item.Value[at:]); handle != 0 {
			binary.LittleEndian.PutUint64(item.Value[at:], max(c.identities[handle], 1))
		}
	}
	return item
}

func (p *portrait) writeKey() {
	key := binary.BigEndian.AppendUint64(nil, p.identity)
	for _, item := range p.values {
		key = append(append(append(key, item.Name...), 0), item.Value...)
	}
	p.key = string(key)
}
