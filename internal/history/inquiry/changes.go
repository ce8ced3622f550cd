package inquiry

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/throng-sim/throng/internal/base/suggest"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/contract/stages"
	"github.com/throng-sim/throng/internal/history/probe"
	"github.com/throng-sim/throng/internal/host"
	pb "github.com/throng-sim/throng/proto/throng/v1"
)

// What can become of an entity.
const (
	created   = "created"
	changed   = "changed"
	handedOff = "handed off"
	destroyed = "destroyed"
)

// fragments names those whose changes are wanted. Without any, all are.
type fragments []string

func (f fragments) check(schema *contract.Schema) error {
	var known []string
	for _, e := range schema.Elements {
		known = append(known, e.Name)
	}
	for _, name := range f {
		if !slices.Contains(known, name) {
			return fmt.Errorf("there is no fragment %.64q; %s", name, suggest.Hint(name, known))
		}
	}
	return nil
}

func (f fragments) has(name string) bool { return len(f) == 0 || slices.Contains(f, name) }

// describe makes a change of the differences in one entity, or returns nil if none of them is wanted.
func (f fragments) describe(differences []probe.Difference) *pb.HistoryChange {
	if len(differences) == 0 {
		return nil
	}
	change := &pb.HistoryChange{Entity: differences[0].Entity, Shard: uint32(differences[0].Shard), What: changed}
	for _, d := range differences {
		itself := d.Kind == stages.Entity
		switch {
		case itself && d.Before == nil:
			change.What = created
			continue
		case itself && d.After == nil:
			change.What = destroyed
			continue
		case itself && d.Field == "entity.shard":
			change.What = handedOff
		}
		if f.has(d.Name) {
			change.Fields = append(change.Fields, fieldChange(d.Field, d))
		}
	}
	if len(change.Fields) == 0 {
		return nil
	}
	return change
}

func fieldChange(name string, d probe.Difference) *pb.FieldChange {
	return &pb.FieldChange{Field: name, From: string(d.Before), To: string(d.After)}
}

// notePlayers adds the key of each player in a world, by the entity that the player controls.
func notePlayers(world *host.Local, players map[uint64]string) {
	var mu sync.Mutex
	world.Visit(func(v contract.View) {
		mu.Lock()
		defer mu.Unlock()
		for _, player := range v.Players() {
			players[player.Entity] = strings.Clone(player.Key)
		}
	})
}
