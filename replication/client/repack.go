package client

import (
	"errors"
	"fmt"
	"slices"

	"github.com/throng-sim/throng/internal/packed"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/codec"
)

// repackPending takes the pending inputs to the types of a new schema, by name. It refuses those that it cannot convert.
func (c *Client) repackPending(now []codec.Message) {
	var kept []*throngv1.PlayerAction
	for _, in := range c.pending {
		data, err := repack(in, c.inputs, now)
		if err != nil {
			c.refusals = append(c.refusals, &Error{
				Code: "aborted", Sequence: in.GetSequence(),
				Message: fmt.Sprintf("the world has a new schema, and may or may not have applied input %q before: %v", in.GetName(), err),
			})
			continue
		}
		kept = append(kept, &throngv1.PlayerAction{
			Sequence: in.GetSequence(), SeenTick: in.GetSeenTick(), SeenFraction: in.GetSeenFraction(),
			Name: in.GetName(), Payload: &throngv1.PlayerAction_Packed{Packed: packed.Trim(data)},
		})
	}
	c.pending = kept
}

func repack(in *throngv1.PlayerAction, old, now []codec.Message) ([]byte, error) {
	named := func(m codec.Message) bool { return m.Name == in.GetName() }
	i := slices.IndexFunc(now, named)
	if i < 0 {
		return nil, errors.New("it is gone")
	}
	from := old[slices.IndexFunc(old, named)].Type
	return advance(from, now[i].Type, from.Pad(in.GetPacked()))
}

// advance takes an input to a later type, as a migration would.
func advance(from, to *packed.Type, value []byte) ([]byte, error) {
	convert, err := packed.Convert(from, to)
	if err != nil {
		return nil, err
	}
	data := make([]byte, to.PackedSize)
	convert(data, value)
	return data, to.Validate(data)
}
