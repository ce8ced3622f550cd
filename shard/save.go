package shard

import (
	"github.com/cespare/xxhash/v2"
	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/base/memlimit"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// stateVersion is the highest format of a saved shard. Only one with a map, a past or the traces of a new shape needs version 2.
const stateVersion = 2

func (s *state) Save() ([]byte, error) { return s.SaveOver(nil) }

func (s *state) SaveOver(buffer []byte) ([]byte, error) {
	_, signals := s.queue.Waiting()
	if err := memlimit.Check(s.store.SavedSize()+2*(signals+len(s.ghosts.data)+s.visibility.sight.PastBytes()+s.outbox.bytes), memlimit.Copy); err != nil {
		return nil, err
	}
	legend, err := s.saveLegend()
	if err != nil {
		return nil, err
	}
	head, err := s.saveHead(legend)
	if err != nil {
		return nil, err
	}
	if cap(buffer) > len(head) {
		head = append(buffer[:0], head...)
	}
	return s.store.Save(head), nil
}

// saveHead returns all but the ECS world, after its length. For a hash, the legend is nil.
func (s *state) saveHead(legend *throngv1.Legend) ([]byte, error) {
	saved := &throngv1.ShardState{
		Version: 1, Shard: uint32(s.id), Tick: s.clock.tick, Catalog: s.program.catalog,
		Ghosts: s.ghosts.data, Keys: s.keys.Save(), PendingSpawns: s.outputs.merged.spawns,
		StaleGhosts: s.ghosts.stale, Notes: s.notes, Legend: legend, Past: s.visibility.sight.Past(),
	}
	s.router.save(saved)
	s.globals.save(saved)
	s.outbox.save(saved)
	saved.Map, saved.NextMap = s.territories.save()
	saved.Peak = s.territories.peak
	s.reshaping.save(saved)
	if saved.Map != nil || saved.NextMap != nil || saved.Past != nil || s.program.scenario.Reshaped() {
		saved.Version = stateVersion
	}
	head, err := proto.MarshalOptions{Deterministic: true}.MarshalAppend(make([]byte, 4), saved)
	if err != nil {
		return nil, err
	}
	le.PutUint32(head, uint32(len(head)-4))
	return head, nil
}

func (s *state) Summarize(hash bool) (*throngv1.ShardSummary, error) {
	summary := &throngv1.ShardSummary{Shard: uint32(s.id)}
	s.chunks = s.store.AppendChunks(s.chunks[:0])
	for _, c := range s.chunks {
		if !c.Dying() {
			summary.Entities += uint64(len(c.Entities()))
		}
	}
	for i := range s.program.metrics {
		summary.Metrics = append(summary.Metrics, s.sample(&s.program.metrics[i]))
	}
	if !hash {
		return summary, nil
	}
	var err error
	summary.Hash, err = s.Hash()
	return summary, err
}

func (s *state) Hash() ([]byte, error) {
	head, err := s.saveHead(nil)
	if err != nil {
		return nil, err
	}
	digest := xxhash.New()
	_, _ = digest.Write(head) // A hash never fails.
	err = s.store.SaveTo(digest)
	return digest.Sum(nil), err
}

// sample returns this shard's part of a metric. It goes through s.chunks.
func (s *state) sample(m *metric) *throngv1.MetricPart {
	part := &throngv1.MetricPart{Rule: uint32(m.rule)}
	if m.global >= 0 {
		if s.id == 0 {
			m.fold(part, s.globals.totals[m.global], 0, 1)
		}
		return part
	}
	id, kind := ecs.TypeID(m.element), s.program.elements[m.element].kind
	if kind == ecs.KindResource {
		if value, _ := s.store.Resource(id); !s.reshaping.unborn {
			m.fold(part, value, 0, 1)
			contract.TakeAway(part, s.reshaping.inherited[m.key()])
		}
		return part
	}
	for _, c := range s.chunks {
		switch rows := len(c.Entities()); {
		case c.Dying() || !c.Has(id):
		case kind == ecs.KindFragment:
			m.fold(part, c.Value(id, 0), m.source.Size(), rows)
		default:
			for row := range rows {
				if value := c.Value(id, row); value != nil {
					m.fold(part, value, 0, 1)
				}
			}
		}
	}
	return part
}
