package cluster

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/cluster/parcel"
	"github.com/throng-sim/throng/internal/cluster/ticklog"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// The topics that every node answers.
const (
	// topicBarrier has an empty answer. That all have given it is the news.
	topicBarrier = "throng/barrier"
	topicReport  = "throng/report"
	topicStates  = "throng/states"
	topicResults = "throng/results"
)

// An answer ends in one of these bytes.
const (
	answered byte = iota
	answerFailed
)

func (r *runner) operate(op *throngv1.LogOperation) {
	switch kind := op.Kind.(type) {
	case *throngv1.LogOperation_Place:
		r.move(op, kind.Place)
	case *throngv1.LogOperation_Checkpoint:
		r.checkpoint(kind.Checkpoint)
	case *throngv1.LogOperation_Ask:
		r.answer(op.Id, kind.Ask)
	}
}

// move changes the layout. Every old peer sends every new one a batch, with shards or
// without, so a newcomer also learns by it that the tick has been run.
func (r *runner) move(op *throngv1.LogOperation, change *throngv1.LogLayoutChange) {
	key := parcel.Key{Epoch: r.epoch, Tick: op.Tick, Step: stepOperations + op.Id}
	after := change.After
	leaving := slices.DeleteFunc(r.shards(), func(shard int) bool { return after.Peers[after.Owners[shard]].Boot == r.boot })
	batches := make([][]byte, len(after.Peers))
	r.compute(func() error { return r.pack(leaving, after, batches) }, func() {
		for i, p := range after.Peers {
			if r.self >= 0 && p.Boot != r.boot && !r.put(p.Boot, key, batches[i]) {
				return
			}
		}
		r.figures.Moves += uint64(len(leaving))
		var from []uint64
		if ticklog.PeerIndex(after, r.boot) >= 0 {
			from = slices.DeleteFunc(ticklog.Boots(change.Before), func(boot uint64) bool { return boot == r.boot })
		}
		r.gather(key, from, func(batches [][]byte) {
			arrived := 0
			r.compute(func() (err error) {
				arrived, err = r.unpack(batches)
				return err
			}, func() {
				r.setLayout(after)
				r.loaded, r.due, r.reloaded, r.operation = true, true, r.reloaded || arrived > 0, op.Id
				key.Step++
				r.mailbox.Advance(key)
				r.heartbeat()
			})
		})
	})
}

// pack takes shards off the host, into a batch for each peer of a layout.
func (r *runner) pack(shards []int, to *throngv1.ClusterLayout, batches [][]byte) error {
	states, err := r.save(shards)
	if err != nil {
		return err
	}
	parts := make([]throngv1.ShardStates, len(batches))
	for i, shard := range shards {
		part := &parts[to.Owners[shard]]
		part.Shards, part.States = append(part.Shards, uint32(shard)), append(part.States, states[i])
		r.host.Drop(shard)
	}
	for i := 0; i < len(parts) && err == nil; i++ {
		batches[i], err = proto.Marshal(&parts[i])
	}
	return err
}

func (r *runner) unpack(batches [][]byte) (shards int, err error) {
	for _, batch := range batches {
		var part throngv1.ShardStates
		if err := proto.Unmarshal(batch, &part); err != nil || len(part.States) != len(part.Shards) {
			return 0, errors.New("a moved shard arrived damaged")
		}
		for i, shard := range part.Shards {
			if err := r.host.Load(int(shard), part.States[i]); err != nil {
				return 0, fmt.Errorf("cannot load the moved shard %d: %s", shard, err.Error())
			}
			shards++
		}
	}
	return shards, nil
}

// save copies shards. A panic there belongs to no tick, so it does not come back as a halt.
func (r *runner) save(shards []int) ([][]byte, error) {
	states, err := r.host.Save(shards)
	if err != nil {
		return nil, fmt.Errorf("cannot save the shards: %s", err.Error())
	}
	return states, nil
}

func (r *runner) answer(id uint64, q *throngv1.LogQuestion) {
	boundary, shards := r.boundary(), r.shards()
	var (
		answer []byte
		err    error
	)
	if q.Topic == topicResults {
		answer, err = r.inputs.recall(q.Question)
	}
	r.compute(func() error {
		switch q.Topic {
		case topicBarrier, topicResults:
		case topicReport:
			answer, err = r.summarize(true)
		case topicStates:
			answer, err = r.states(shards)
		default:
			answer, err = r.cfg.Program.Answer(boundary, q.Topic, q.Question)
		}
		if err == nil && int64(len(answer)) >= parcel.MaxBytes {
			err = errors.New("the answer is too large")
		}
		if err != nil {
			answer = append([]byte(r.cfg.Self.Name+": "+err.Error()), answerFailed)
		} else {
			answer = append(slices.Clip(answer), answered)
		}
		return nil
	}, func() {
		// The heartbeat goes first, so that whoever asked has a status as new as the answer.
		r.operation = id
		r.heartbeat()
		r.mailbox.Put(q.Asker, parcel.Key{Kind: parcel.Answer, Epoch: r.epoch, Step: id}, answer)
	})
}

func (r *runner) summarize(hash bool) ([]byte, error) {
	summaries, err := r.host.Summarize(hash)
	if err != nil {
		return nil, fmt.Errorf("cannot make the report: %s", err.Error())
	}
	return proto.Marshal(&throngv1.ShardSummaries{Summaries: summaries})
}

func (r *runner) states(shards []int) ([]byte, error) {
	states, err := r.save(shards)
	if err != nil {
		return nil, err
	}
	all := &throngv1.ShardStates{States: states}
	for _, shard := range shards {
		all.Shards = append(all.Shards, uint32(shard))
	}
	return proto.Marshal(all)
}

func joinSummaries(parts [][]byte) ([]*throngv1.ShardSummary, error) {
	var all throngv1.ShardSummaries
	for _, part := range parts {
		if err := (proto.UnmarshalOptions{Merge: true}).Unmarshal(part, &all); err != nil {
			return nil, err
		}
	}
	return all.Summaries, nil
}

// series sends the summaries of a tick to the peers that want them. It does so in replay too,
// since a crash may have come between a tick and its report.
func (r *runner) series(tick uint64) {
	var readers []uint64
	for _, p := range r.layout.Peers {
		if p.SeriesEvery > 0 && tick%p.SeriesEvery == 0 {
			readers = append(readers, p.Boot)
		}
	}
	if len(readers) == 0 {
		return
	}
	key := parcel.Key{Epoch: r.epoch, Tick: tick, Step: stepSeries}
	var part []byte
	r.compute(func() (err error) {
		part, err = r.summarize(false)
		return err
	}, func() {
		for _, boot := range readers {
			r.mailbox.Put(boot, key, part)
		}
		if !slices.Contains(readers, r.boot) {
			r.mailbox.Advance(key)
			return
		}
		r.gather(key, ticklog.Boots(r.layout), func(parts [][]byte) {
			if r.serial == nil || tick > *r.serial {
				r.serial = &tick
				r.compute(func() error { return r.emit(tick, parts) }, nil)
			}
		})
	})
}

func (r *runner) emit(tick uint64, parts [][]byte) error {
	var report contract.Report
	summaries, err := joinSummaries(parts)
	if err == nil {
		report, err = r.world.Report(tick, summaries)
	}
	if err != nil {
		return err
	}
	return r.cfg.Program.Series(report)
}

// clip makes text fit for a message: short, and valid UTF-8.
func clip(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit] + "..."
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
