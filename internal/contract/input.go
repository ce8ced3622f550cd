package contract

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/throng-sim/throng/internal/base/suggest"
	"github.com/throng-sim/throng/internal/packed"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Payload is the value of an input as its sender gave it: JSON if IsJSON is set, and otherwise packed,
// perhaps without its trailing zeros.
type Payload struct {
	Packed, JSON []byte
	IsJSON       bool
}

// CheckInput finds a name among the messages of one sort, which noun names in errors, and checks a
// payload against its type. It returns the message's index and the whole packed value.
//
// Whatever accepts an input calls it, so that nothing malformed reaches the log. A shard calls it
// again, because the log may have been written under another schema.
func CheckInput(noun string, known []Message, name string, payload Payload) (index int, data []byte, err error) {
	index = slices.IndexFunc(known, func(m Message) bool { return m.Name == name })
	if index < 0 {
		names := make([]string, len(known))
		for i, m := range known {
			names[i] = m.Name
		}
		return 0, nil, fmt.Errorf("there is no %s %.64q; %s", noun, name, suggest.Hint(name, names))
	}
	if data, err = CheckPayload(known[index].Type, payload); err != nil {
		return 0, nil, fmt.Errorf("%s %q: %w", noun, name, err)
	}
	return index, data, nil
}

// CheckPayload returns the whole packed value of a payload, if it is valid. A nil type has no fields.
func CheckPayload(t *packed.Type, payload Payload) (data []byte, err error) {
	if t == nil {
		t = &packed.Type{Kind: packed.Struct}
	}
	switch {
	case payload.IsJSON:
		if data, err = t.FromJSON(payload.JSON); err != nil {
			return nil, err
		}
	case len(payload.Packed) > t.PackedSize:
		return nil, fmt.Errorf("a payload of %d bytes is too long for a type of %d", len(payload.Packed), t.PackedSize)
	default:
		data = t.Pad(payload.Packed)
	}
	return data, t.Validate(data)
}

// MaxDelay is the longest delay of a signal, in ticks.
const MaxDelay = math.MaxInt32

// CheckSignal checks the target and delay of a signal from outside. CheckInput checks the rest.
func CheckSignal(s *throngv1.SignalInput) error {
	if (s.GetEntity() == 0) == (s.GetKey() == "") {
		return errors.New("name an entity, by an ID other than 0 or by its key")
	}
	if s.GetDelay() > MaxDelay {
		return fmt.Errorf("a delay is at most %d ticks", MaxDelay)
	}
	return nil
}
