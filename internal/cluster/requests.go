package cluster

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/throng-sim/throng/internal/cluster/parcel"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Request is one call of a command. Start it with one of its exported methods; when
// it is done, the fields that this method names are set.
type Request struct {
	Tick    uint64
	Answers [][]byte
	Report  contract.Report
	Moved   int
	// Backup and Files are what [checkpoint.WriteBackup] takes.
	Backup *throngv1.BackupHeader
	Files  [][]byte

	c    *Core
	done func(*Request, error)
	over bool
	// When ready returns true, the request goes on with next.
	ready func() bool
	next  func()
}

// requestQueue holds the open requests. Their commands go to the log one at a time, so the
// state need keep only one result for each node.
type requestQueue struct {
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

// Request returns a request that calls done once, as one of the Core's own methods.
func (c *Core) Request(done func(*Request, error)) *Request {
	r := &Request{c: c, done: done}
	if err := c.unavailable(); err != nil {
		r.finish(err)
	} else if len(c.requests.open) >= maxRequests {
		r.finish(fmt.Errorf("%w: %d commands are waiting on this node", ErrBusy, maxRequests))
	} else {
		c.requests.open = append(c.requests.open, r)
		c.env.WakeAt(c.env.Now())
	}
	return r
}

// Cancel ends a request. A command that has been sent may still take effect.
func (r *Request) Cancel(err error) { r.finish(err) }

func (r *Request) finish(err error) {
	if !r.over {
		r.over = true
		r.done(r, err)
	}
}

func (r *Request) succeed() { r.finish(nil) }

func (r *Request) await(ready func() bool, next func()) { r.ready, r.next = ready, next }

// started goes on once the world has started and this node knows it.
func (r *Request) started(next func()) {
	r.await(func() bool { return r.c.state.Epoch > 0 && r.c.host != nil }, next)
}

// command sends a command, and goes on with its result unless the log refuses it.
func (r *Request) command(cmd *throngv1.LogCommand, then func(*throngv1.LogOrigin)) {
	r.started(func() {
		q := &r.c.requests
		q.number++
		cmd.Origin, cmd.Number = r.c.boot, q.number
		q.commands = append(q.commands, &queuedCommand{cmd, r, then})
	})
}

func (c *Core) advanceRequests() {
	q := &c.requests
	if len(q.open) == 0 {
		return
	}
	if err := c.unavailable(); err != nil && !c.dismissed {
		q.fail(err)
		return
	}
	for moved := true; moved; {
		moved = c.advanceCommands()
		for i := 0; i < len(q.open); i++ {
			if r := q.open[i]; !r.over && r.ready != nil && r.ready() {
				next := r.next
				r.ready, r.next, moved = nil, nil, true
				next()
			}
		}
	}
	q.open = slices.DeleteFunc(q.open, func(r *Request) bool { return r.over })
	if c.dismissed {
		q.fail(c.unavailable())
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
func (c *Core) advanceCommands() (moved bool) {
	q := &c.requests
	if len(q.commands) == 0 {
		return false
	}
	cmd, result := q.commands[0], c.state.Origin(c.boot)
	switch now := c.env.Now(); {
	case cmd.request.over:
	case result.GetCommand() < cmd.Number:
		if now.Sub(q.sent) > resendAfter && c.toLeader(&throngv1.ClusterMessage{Kind: &throngv1.ClusterMessage_Command{Command: cmd.LogCommand}}) {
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

// ask sets Tick and Answers, then goes on, or succeeds if then is nil. It asks again if a new epoch drops the question.
func (r *Request) ask(topic string, question []byte, then func()) {
	c := r.c
	q := &throngv1.LogQuestion{Asker: c.boot, Topic: topic, Question: question}
	r.command(&throngv1.LogCommand{Kind: &throngv1.LogCommand_Ask{Ask: q}}, func(result *throngv1.LogOrigin) {
		key, peers := parcel.Key{Kind: parcel.Answer, Epoch: result.Epoch, Step: result.Operation}, result.Peers
		r.Tick, r.Answers = result.Tick, make([][]byte, len(peers))
		complete := false
		r.await(func() bool {
			lost := false
			complete = true
			for i, boot := range peers {
				if r.Answers[i] == nil {
					r.Answers[i], _ = c.mailbox.Take(boot, key)
				}
				if r.Answers[i] == nil {
					complete, lost = false, lost || c.answerLost(boot, key)
				}
			}
			return complete || lost || c.state.Epoch != key.Epoch
		}, func() {
			if !complete {
				r.ask(topic, question, then)
			} else if err := r.openAnswers(); err != nil || then == nil {
				r.finish(err)
			} else {
				then()
			}
		})
	})
}

// answerLost reports whether an answer will never come: its sender has left in good order since, or has dropped it.
func (c *Core) answerLost(boot uint64, key parcel.Key) bool {
	node := c.byBoot[boot]
	return c.mailbox.Stalled(boot, key) > 2*Grace && (!c.live(node) || node.Operation >= key.Step || !node.Active)
}

func (r *Request) openAnswers() error {
	for i, answer := range r.Answers {
		if len(answer) == 0 {
			return errors.New("an answer arrived damaged")
		}
		last := len(answer) - 1
		r.Answers[i] = answer[:last]
		if answer[last] == answerFailed {
			return errors.New(string(answer[:last]))
		}
	}
	return nil
}

// barrier goes on once every peer has done all that the log holds now.
func (r *Request) barrier(then func()) {
	r.ask(topicBarrier, nil, func() {
		r.Answers = nil
		then()
	})
}
