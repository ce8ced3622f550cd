package node

import (
	"context"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/cluster"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Submit implements [contract.Node]. The node keeps the input, which must not change.
func (n *Node) Submit(s contract.Submission, done func(contract.Receipt, error)) (err error) {
	sub := &throngv1.LogSubmission{Input: s.Input, Client: s.Client, Sequence: s.Sequence, Key: s.Key, Packing: n.packingOf(s.Schema)}
	// An input that cannot be encoded would hold up all that come after it.
	var buffer [256]byte
	if _, err := (proto.MarshalOptions{}).MarshalAppend(buffer[:0], sub); err != nil {
		return fmt.Errorf("%w: the input's names and keys must be valid UTF-8", ErrRefused)
	}
	var deliver func(contract.Receipt, error)
	if done != nil {
		deliver = func(r contract.Receipt, err error) { n.loop.callbacks.add(func() { done(r, err) }, nil) }
	}
	n.loop.Do(func() { err = n.loop.core.Submit(sub, deliver) })
	return err
}

type schemaPacking struct {
	schema *contract.Schema
	id     uint64
}

// packingOf returns the ID of the way in which a schema packs inputs, or zero for none.
func (n *Node) packingOf(schema *contract.Schema) uint64 {
	if schema == nil {
		return 0
	}
	last := n.packing.Load()
	if last == nil || last.schema != schema {
		last = &schemaPacking{schema, schema.Packing().Id}
		n.packing.Store(last)
	}
	return last.id
}

// Wake implements [contract.Node].
func (n *Node) Wake() { n.loop.Do(n.loop.core.Wake) }

// request runs a command to its end, or to that of ctx. The texts are those that it puts in the log.
func (n *Node) request(ctx context.Context, start func(*cluster.Request), texts ...string) (*cluster.Request, error) {
	if slices.ContainsFunc(texts, func(text string) bool { return len(text) > cluster.MaxKeyBytes || !utf8.ValidString(text) }) {
		return &cluster.Request{}, fmt.Errorf("%w: a name must be valid UTF-8, of at most %d bytes", ErrRefused, cluster.MaxKeyBytes)
	}
	var r *cluster.Request
	done := make(chan error, 1)
	n.loop.Do(func() {
		r = n.loop.core.Request(func(_ *cluster.Request, err error) { done <- err })
		start(r)
	})
	stop := context.AfterFunc(ctx, func() {
		n.loop.Do(func() {
			err := context.Cause(ctx)
			if detail := n.loop.core.Status().Detail; detail != "" {
				err = fmt.Errorf("%w (%s)", err, detail)
			}
			r.Cancel(err)
		})
	})
	defer stop()
	if err := <-done; err != nil {
		return &cluster.Request{}, err
	}
	return r, nil
}

// Ask implements [contract.Node].
func (n *Node) Ask(ctx context.Context, topic string, question []byte) (uint64, [][]byte, error) {
	r := new(cluster.Request)
	err := n.questions.of(topic).do(ctx, func() (bytes int, err error) {
		r, err = n.request(ctx, func(r *cluster.Request) { r.Ask(topic, slices.Clone(question)) }, topic)
		for _, answer := range r.Answers {
			bytes += len(answer)
		}
		return bytes, err
	})
	return r.Tick, r.Answers, err
}

// Entities implements [contract.Node].
func (n *Node) Entities() uint64 {
	var sum uint64
	for _, shard := range n.Status().GetShards() {
		sum += shard.GetEntities()
	}
	return sum
}

// Pause returns the tick at which every shard has stopped.
func (n *Node) Pause(ctx context.Context) (uint64, error) {
	r, err := n.request(ctx, (*cluster.Request).Pause)
	return r.Tick, err
}

// Resume runs a paused or halted world, with some processors switched off or on again.
// It fails if the world halts again in the same tick.
func (n *Node) Resume(ctx context.Context, disable, enable []string) (uint64, error) {
	r, err := n.request(ctx, func(r *cluster.Request) { r.Resume(slices.Clone(disable), slices.Clone(enable)) }, slices.Concat(disable, enable)...)
	return r.Tick, err
}

// Step pauses the world, runs some ticks, and returns the last.
func (n *Node) Step(ctx context.Context, ticks uint64) (uint64, error) {
	r, err := n.request(ctx, func(r *cluster.Request) { r.Step(ticks) })
	return r.Tick, err
}

// Report returns the report of one tick, with its hash.
func (n *Node) Report(ctx context.Context) (contract.Report, error) {
	r := new(cluster.Request)
	err := n.questions.of(reportKind).do(ctx, func() (_ int, err error) {
		r, err = n.request(ctx, (*cluster.Request).MakeReport)
		return 0, err
	})
	return r.Report, err
}

// Move returns when the shard runs on that node. It stays there until Rebalance, or until the node leaves.
func (n *Node) Move(ctx context.Context, shard int, node string) error {
	if shard < 0 || shard > math.MaxInt32 {
		return fmt.Errorf("%w: there is no shard %d", ErrRefused, shard)
	}
	_, err := n.request(ctx, func(r *cluster.Request) { r.Move(uint32(shard), node) }, node)
	return err
}

// Drain returns when the node holds nothing that the others lack. It gets no shards
// until it restarts, or one is moved to it.
func (n *Node) Drain(ctx context.Context, node string) error {
	_, err := n.request(ctx, func(r *cluster.Request) { r.Drain(node) }, node)
	return err
}

// Rebalance returns how many shards it has moved.
func (n *Node) Rebalance(ctx context.Context) (int, error) {
	r, err := n.request(ctx, (*cluster.Request).Rebalance)
	return r.Moved, err
}

// Remove drains a node, if it lives, and takes its vote away.
func (n *Node) Remove(ctx context.Context, node string) error {
	_, err := n.request(ctx, func(r *cluster.Request) { r.Remove(node) }, node)
	return err
}

// Checkpoint returns the tick of a new checkpoint, once it is committed.
func (n *Node) Checkpoint(ctx context.Context) (uint64, error) {
	r, err := n.request(ctx, (*cluster.Request).Checkpoint)
	return r.Tick, err
}
