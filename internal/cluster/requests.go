package cluster

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/throng-sim/throng/internal/cluster/membership"
	"github.com/throng-sim/throng/internal/cluster/parcel"
	"github.com/throng-sim/throng/internal/cluster/revising"
	"github.com/throng-sim/throng/internal/cluster/runner"
	"github.com/throng-sim/throng/internal/cluster/saving"
	"github.com/throng-sim/throng/internal/cluster/ticklog"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Request is one call of a command. Start it with one of its exported methods; when
// it is done, the fields that this method names are set.
//
// A command takes several steps and the Core cannot block, so each step leaves a condition to wait
// for and the step that follows it.
type Request struct {
	Tick     uint64
	Answers  [][]byte
	Report   contract.Report
	Moved    int
	Backup   *throngv1.BackupHeader
	Revision uint64
	Migrated []contract.Migrated

	queue *requestQueue
	done  func(*Request, error)
	over  bool
	// When ready returns true, the request goes on with next.
	ready func() bool
	next  func()
	// cleanUp, if set, follows its end.
	cleanUp func()
}

// requestQueue holds the open requests. Their commands go to the log one at a time, so the
// state need keep only one result for each node.
type requestQueue struct {
	durable     bool
	env         Env
	state       *ticklog.State
	roster      *membership.Roster
	mailbox     *parcel.Mailbox
	fetcher     *saving.Fetcher
	programs    *revising.Programs
	world       func() contract.Program
	served      func(own contract.Program) contract.Program
	dismissed   func() bool
	unavailable func() error
	toLeader    func(*throngv1.ClusterMessage) bool

	open     []*Request
	commands []*queuedCommand
	number   uint64
	sent     time.Time
}

type queuedCommand struct {
	*throngv1.LogCommand
	request *Request
	then    func(*throngv1.LogOrigin)
}

func (q *requestQueue) busy() bool { return len(q.open) > 0 }

func (q *requestQueue) rewind() { q.sent = time.Time{} }

// add opens a request. One that the node cannot take is over at once, and its methods do nothing.
func (q *requestQueue) add(done func(*Request, error)) *Request {
	r := &Request{queue: q, done: done}
	if err := q.unavailable(); err != nil {
		r.finish(err)
	} else if len(q.open) >= maxRequests {
		r.finish(fmt.Errorf("%w: %d commands are waiting on this node", ErrBusy, maxRequests))
	} else {
		q.open = append(q.open, r)
		q.env.WakeAt(q.env.Now())
	}
	return r
}

// Cancel ends a request. A command that has been sent may still take effect.
func (r *Request) Cancel(err error) { r.finish(err) }

func (r *Request) finish(err error) {
	if !r.over {
		r.over = true
		r.done(r, err)
		if r.cleanUp != nil {
			r.cleanUp()
		}
	}
}

func (r *Request) succeed() { r.finish(nil) }

func (r *Request) await(ready func() bool, next func()) { r.ready, r.next = ready, next }

// started goes on once the world has started and this node knows it.
func (r *Request) started(next func()) {
	r.await(func() bool { return r.queue.state.Epoch > 0 && r.queue.world() != nil }, next)
}

// command sends a command, and goes on with its result unless the log refuses it.
func (r *Request) command(cmd *throngv1.LogCommand, then func(*throngv1.LogOrigin)) {
	r.started(func() {
		q := r.queue
		q.number++
		cmd.Origin, cmd.Number = q.roster.Boot(), q.number
		q.commands = append(q.commands, &queuedCommand{cmd, r, then})
	})
}

// advance takes every request as far as it can go. A dismissed node gets one more turn, so that a
// request to remove this very node can succeed.
func (q *requestQueue) advance() {
	if len(q.open) == 0 {
		return
	}
	if err := q.unavailable(); err != nil && !q.dismissed() {
		q.fail(err)
		return
	}
	for moved := true; moved; {
		moved = q.advanceCommands()
		for i := 0; i < len(q.open); i++ {
			if r := q.open[i]; !r.over && r.ready != nil && r.ready() {
				next := r.next
				r.ready, r.next, moved = nil, nil, true
				next()
			}
		}
	}
	q.open = slices.DeleteFunc(q.open, func(r *Request) bool { return r.over })
	if q.dismissed() {
		q.fail(q.unavailable())
	}
}

func (q *requestQueue) fail(err error) {
	open := q.open
	q.open, q.commands, q.sent = nil, nil, time.Time{}
	for _, r := range open {
		r.finish(err)
	}
}

// advanceCommands sends the first command until its result is in the state.
func (q *requestQueue) advanceCommands() (moved bool) {
	if len(q.commands) == 0 {
		return false
	}
	cmd, result := q.commands[0], q.state.Origin(q.roster.Boot())
	switch now := q.env.Now(); {
	case cmd.request.over:
	case result.GetCommand() < cmd.Number:
		if now.Sub(q.sent) > membership.ResendAfter && q.toLeader(&throngv1.ClusterMessage{Kind: &throngv1.ClusterMessage_Command{Command: cmd.LogCommand}}) {
			q.sent = now
		}
		return false
	case result.Error != "":
		cmd.request.finish(refuse("%s", result.Error))
	default:
		cmd.then(result)
	}
	q.commands, q.sent = q.commands[1:], time.Time{}
	return true
}

// ask sets Tick and Answers, then goes on, or succeeds if then is nil.
func (r *Request) ask(topic string, question []byte, then func()) {
	r.gatherAnswers(topic, question, func() {
		if err := r.openAnswers(); err != nil || then == nil {
			r.finish(err)
		} else {
			then()
		}
	})
}

// gatherAnswers is like ask, but leaves the answers unopened. It asks again if a new epoch drops the question.
func (r *Request) gatherAnswers(topic string, question []byte, then func()) {
	q := r.queue
	entry := &throngv1.LogQuestion{Asker: q.roster.Boot(), Topic: topic, Question: question}
	r.command(&throngv1.LogCommand{Kind: &throngv1.LogCommand_Ask{Ask: entry}}, func(result *throngv1.LogOrigin) {
		key, peers := parcel.Key{Kind: parcel.Answer, Epoch: result.Epoch, Step: result.Operation}, result.Peers
		r.Tick, r.Answers = result.Tick, make([][]byte, len(peers))
		complete := false
		r.await(func() bool {
			lost := false
			complete = true
			for i, boot := range peers {
				if r.Answers[i] == nil {
					r.Answers[i], _ = q.mailbox.Take(boot, key)
				}
				if r.Answers[i] == nil {
					complete, lost = false, lost || q.answerLost(boot, key)
				}
			}
			return complete || lost || q.state.Epoch != key.Epoch
		}, func() {
			if complete {
				then()
			} else {
				r.gatherAnswers(topic, question, then)
			}
		})
	})
}

// answerLost reports whether an answer will never come: its sender has left in good order since, or has dropped it.
func (q *requestQueue) answerLost(boot uint64, key parcel.Key) bool {
	node := q.roster.ByBoot(boot)
	return q.mailbox.Stalled(boot, key) > 2*Grace && (!q.roster.Live(node) || node.Operation >= key.Step && !slices.Contains(node.Trials, key.Step) || !node.Active)
}

func (r *Request) openAnswers() (err error) {
	for i := 0; i < len(r.Answers) && err == nil; i++ {
		r.Answers[i], err = runner.OpenAnswer(r.Answers[i])
	}
	return err
}

// barrier goes on once every peer has done all that the log holds now.
func (r *Request) barrier(then func()) {
	r.ask(runner.TopicBarrier, nil, func() {
		r.Answers = nil
		then()
	})
}

// finalReport is [leader.Config.Report].
func (q *requestQueue) finalReport(done func(*throngv1.LogClosing, error)) {
	q.add(func(r *Request, err error) {
		final := &throngv1.LogClosing{Tick: r.Tick}
		if err == nil {
			var all *throngv1.ShardSummaries
			all, err = runner.JoinSummaries(r.Answers)
			final.Summaries = all.GetSummaries()
		}
		if errors.Is(err, ErrNoQuorum) || errors.Is(err, ErrBusy) {
			final, err = nil, nil
		}
		done(final, err)
	}).ask(runner.TopicReport, nil, nil)
}
