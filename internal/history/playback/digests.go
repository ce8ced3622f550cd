package playback

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sort"

	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Divergence is a tick in which shards did not have their recorded digests. The cause lies in that tick or earlier.
type Divergence struct {
	Tick   uint64
	Shards []uint32
}

// Error names the tick and the shards.
func (d *Divergence) Error() string {
	return fmt.Sprintf("the replay's state differs from the cluster's in tick %d, on shards %v; --verify looks for the cause", d.Tick, d.Shards)
}

// digests returns those that were recorded for a tick.
func (s *segment) digests(tick uint64) []*throngv1.ShardDigest {
	all := s.log.Digests
	all = all[sort.Search(len(all), func(i int) bool { return all[i].Tick >= tick }):]
	return all[:sort.Search(len(all), func(i int) bool { return all[i].Tick > tick })]
}

// compareDigests hashes the shards that have a digest for the tick that has just run. Once one has differed, the rest say nothing new.
// Nor do those of another schema, which are bound to differ.
func (p *Player) compareDigests(tick uint64) error {
	p.converted = p.converted || p.segment.otherSchema
	if p.diverged == nil {
		recorded := p.segment.digests(tick)
		if p.converted || len(recorded) == 0 {
			return nil
		}
		p.lastCompared = tick
		shards, err := p.differing(recorded)
		if err != nil || len(shards) == 0 {
			return err
		}
		p.diverged = &Divergence{tick, shards}
	}
	p.note(Diverged, tick, tick, "")
	return nil
}

func (p *Player) differing(recorded []*throngv1.ShardDigest) (shards []uint32, _ error) {
	hashes, failures := make([][]byte, len(recorded)), make([]error, len(recorded))
	p.world.Visit(func(v contract.View) {
		if i := slices.IndexFunc(recorded, func(d *throngv1.ShardDigest) bool { return int(d.Shard) == v.Shard() }); i >= 0 {
			summary, err := v.(contract.Shard).Summarize(true)
			hashes[i], failures[i] = summary.GetHash(), err
		}
	})
	for i, digest := range recorded {
		if !bytes.Equal(hashes[i], digest.Hash) {
			shards = append(shards, digest.Shard)
		}
	}
	p.compared += uint64(len(recorded))
	return shards, errors.Join(failures...)
}

// Compared counts the digests that the player has compared.
func (p *Player) Compared() uint64 { return p.compared }

// Unchecked reports whether the present tick was run from its checkpoint without passing any digest, though it could have been compared.
func (p *Player) Unchecked() bool { return p.tick > p.base && p.lastCompared == 0 && !p.converted }

// Recorded returns the digests of the tick that has just run. It is for [Player.AfterTick].
func (p *Player) Recorded() []*throngv1.ShardDigest { return p.segment.digests(p.tick) }
