package revising

import (
	"errors"
	"fmt"

	"github.com/throng-sim/throng/internal/cluster/ticklog"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// A result goes into heartbeats and entries, so it is cut to these sizes.
const (
	maxCounts     = 256
	maxWhatBytes  = 256
	maxErrorBytes = 4 << 10
)

// Try builds a draft and loads saved shards under it, one at a time. It keeps the program for the switch.
func (p *Programs) Try(id uint64, shards []int, states [][]byte, done func([]contract.Migrated, error)) {
	draft := p.State.Draft(id)
	switch {
	case draft == nil:
		done(nil, ticklog.ErrNoDraft)
		return
	case p.trials >= 2*ticklog.MaxDrafts:
		done(nil, fmt.Errorf("%d earlier revisions are still being tried; if their hooks never return, restart the node", p.trials))
		return
	}
	p.trials++
	b := p.draft(id, func() (*throngv1.RevisionText, error) { return ticklog.ReadDraft(draft) })
	migrate := func() {
		var migrated []contract.Migrated
		program, err := b.program, b.err
		p.Env.Parallel(func() {
			if err == nil && len(shards) > 0 && shards[len(shards)-1] >= program.Shards() {
				err = errors.New("another revision has added shards meanwhile; look at what has changed, and apply this one again")
			}
			if err == nil {
				migrated, err = load(p.Builder.Scratch(program), shards, states)
			}
		}, func() {
			p.trials--
			done(migrated, err)
		})
	}
	if b.done {
		migrate()
	} else {
		b.waiting = append(b.waiting, migrate)
	}
}

func load(host contract.Host, shards []int, states [][]byte) (sum []contract.Migrated, _ error) {
	defer host.Close()
	for i, shard := range shards {
		if err := host.Load(shard, states[i]); err != nil {
			return nil, MigrationError(err)
		}
		sum = contract.AddMigrated(sum, host.Loads()[0].Migrated...)
		host.Drop(shard)
		states[i] = nil
	}
	return sum, nil
}

// MigrationError words a failed migration. A panic there belongs to no tick, so it must not pass for a halt.
func MigrationError(err error) error {
	if halt, panicked := errors.AsType[*contract.Halt](err); panicked {
		return fmt.Errorf("the migration of shard %d has failed: %s", halt.Shard, halt.Message)
	}
	return fmt.Errorf("the migration has failed: %w", err)
}

// Result packs how a migration went.
func Result(operation uint64, migrated []contract.Migrated, err error) *throngv1.MigrationResult {
	result := &throngv1.MigrationResult{Operation: operation}
	if err != nil {
		result.Error = ticklog.Clip(err.Error(), maxErrorBytes)
		return result
	}
	for _, m := range migrated[:min(len(migrated), maxCounts)] {
		result.Migrated = append(result.Migrated, &throngv1.MigratedCount{What: ticklog.Clip(m.What, maxWhatBytes), Entities: m.Entities})
	}
	return result
}

// Add adds the counts of a result to a sum.
func Add(sum []contract.Migrated, result *throngv1.MigrationResult) []contract.Migrated {
	for _, m := range result.GetMigrated() {
		sum = contract.AddMigrated(sum, contract.Migrated{What: m.What, Entities: m.Entities})
	}
	return sum
}
