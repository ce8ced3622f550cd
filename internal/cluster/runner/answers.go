package runner

import (
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/cluster/parcel"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// The topics that every node answers.
const (
	// TopicBarrier has an empty answer. It shows only that the peer has got this far.
	TopicBarrier = "throng/barrier"
	// TopicReport is answered with summaries, for JoinSummaries.
	TopicReport = "throng/report"
	// TopicStates is answered with the saved shards.
	TopicStates = "throng/states"
	// TopicResults is answered with the results of the tick in the question, a little-endian uint64.
	TopicResults = "throng/results"
	// TopicTrial is answered with a MigrationResult, for the draft in the question, likewise. The world does not wait for it.
	TopicTrial = "throng/trial"
)

// An answer ends in one of these bytes.
const (
	answered byte = iota
	answerFailed
)

// answer sends this node's answer straight to the asker. Only the question goes through the log.
func (r *Runner) answer(id uint64, q *throngv1.LogQuestion) {
	boundary, shards := r.boundary(), r.shards()
	var (
		answer []byte
		err    error
	)
	if q.Topic == TopicResults {
		answer, err = r.results.answer(q.Question)
	}
	r.compute(func() error {
		switch q.Topic {
		case TopicBarrier, TopicResults:
		case TopicReport:
			answer, err = r.summarize(true)
		case TopicStates:
			answer, err = r.states(shards)
		default:
			answer, err = r.Observer.Answer(boundary, q.Topic, q.Question)
		}
		answer = r.closeAnswer(answer, err)
		return nil
	}, func() {
		// The heartbeat goes first, so that whoever asked has a status as new as the answer.
		r.operation = id
		r.Heartbeat()
		r.Roster.Tell(q.Asker)
		r.reply(id, q, answer)
	})
}

func (r *Runner) reply(id uint64, q *throngv1.LogQuestion, answer []byte) {
	r.Mailbox.Put(q.Asker, parcel.Key{Kind: parcel.Answer, Epoch: r.epoch, Step: id}, answer)
}

// closeAnswer makes what [OpenAnswer] takes.
func (r *Runner) closeAnswer(answer []byte, err error) []byte {
	if err == nil && int64(len(answer)) >= parcel.MaxBytes {
		err = errors.New("the answer is too large")
	}
	if err != nil {
		return append([]byte(r.Roster.Self().Name+": "+err.Error()), answerFailed)
	}
	return append(slices.Clip(answer), answered)
}

// OpenAnswer returns what a peer answered, or the error that it met.
func OpenAnswer(answer []byte) ([]byte, error) {
	if len(answer) == 0 {
		return nil, errors.New("an answer arrived damaged")
	}
	last := len(answer) - 1
	if answer[last] == answerFailed {
		return answer[:last], errors.New(string(answer[:last]))
	}
	return answer[:last], nil
}

func (r *Runner) summarize(hash bool) ([]byte, error) {
	summaries, err := r.host.Summarize(hash)
	if err != nil {
		return nil, fmt.Errorf("cannot make the report: %s", err.Error())
	}
	return proto.Marshal(&throngv1.ShardSummaries{Summaries: summaries, ScenarioRevision: r.revision})
}

func (r *Runner) states(shards []int) ([]byte, error) {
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

// JoinSummaries decodes the summaries that several peers have sent.
func JoinSummaries(parts [][]byte) (*throngv1.ShardSummaries, error) {
	var all throngv1.ShardSummaries
	for _, part := range parts {
		if err := (proto.UnmarshalOptions{Merge: true}).Unmarshal(part, &all); err != nil {
			return nil, err
		}
	}
	return &all, nil
}
