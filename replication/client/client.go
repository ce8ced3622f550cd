package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/packed"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/codec"
)

// MaxPending is how many inputs may be sent and not yet applied.
const MaxPending = 64

// readAhead is how many frames wait for Next. Past that, the node merges them.
const readAhead = 16

const (
	// maxSelectionBytes leaves room for a token in the 256 KiB that a node reads as one message.
	maxSelectionBytes = 248 << 10
	// maxRefusals bounds the selections that the client itself has refused since the last frame.
	maxRefusals = 256
)

// The errors of a client, besides Error.
var (
	ErrClosed  = errors.New("the client is closed")
	ErrBacklog = fmt.Errorf("%d inputs are not applied yet", MaxPending)
)

// Client is a subscription that outlasts its connections. Next, Poll and the mirror are for
// one goroutine; the other methods are safe for any.
type Client struct {
	options Options
	dialer  dialer
	mirror  *Mirror
	ctx     context.Context
	cancel  context.CancelCauseFunc
	// arrivals is closed when the subscription is over, for the cause of ctx.
	arrivals chan arrival
	failure  error // of decoding
	// predictors are told of each frame, and shownEntity is the player's in the last one applied.
	predictors  []func(f *Frame, firstPending uint64)
	shownEntity uint64

	mu      sync.Mutex
	conn    *connection // nil between connections
	welcome *throngv1.Welcome
	inputs  []codec.Message
	// selections holds the last one that the node has taken, then those it has yet to answer.
	selections []revision
	revisions  uint32
	sequence   uint64
	pending    []*throngv1.PlayerAction
	session    session
	// refusals wait for the next frame.
	refusals []*Error
	leaving  bool
	packer   packer
	// seenTick and seenHistory are those of the last frame read, and shownTick that of the last one applied.
	seenTick, seenHistory, shownTick uint64
}

type revision struct {
	number    uint32
	selection *throngv1.Selection
}

// arrival is a frame on its way to the mirror.
type arrival struct {
	frame   *throngv1.CompactFrame
	size    int
	at      time.Time
	current bool
	refused []*Error
	// entity is the player's, and firstPending the first input that was still under way.
	entity, firstPending uint64
	// selection is the one that the frame shows.
	selection *throngv1.Selection
	// schema is set if the frame is of another world than the one before.
	schema string
}

// Dial subscribes at the first address that answers. It returns once the first frame is on its
// way, which for a player takes a running world. The context bounds only that.
func Dial(ctx context.Context, o Options) (*Client, error) {
	if len(o.Addresses) == 0 {
		return nil, errors.New("no address to connect to")
	}
	o.Addresses = slices.Clone(o.Addresses)
	c := &Client{options: o, arrivals: make(chan arrival, readAhead), selections: []revision{{0, o.Selection.Proto()}}}
	if err := checkSelection(c.selections[0].selection); err != nil {
		return nil, err
	}
	var failures []error
	for i := range o.Addresses {
		conn, err := c.connect(ctx, i)
		if err == nil {
			if c.mirror, err = NewMirror(c.welcome.GetSchema()); err != nil {
				conn.drop()
				return nil, err
			}
			c.ctx, c.cancel = context.WithCancelCause(context.Background())
			go c.run(conn)
			return c, nil
		}
		failures = append(failures, err)
		if final(err) || ctx.Err() != nil {
			return nil, err
		}
	}
	return nil, errors.Join(failures...)
}

// Mirror returns the client's copy of its view. It is empty until the first call of Next or Poll.
func (c *Client) Mirror() *Mirror { return c.mirror }

// Next waits for a frame and applies it to the mirror. Once the subscription is over, it returns why.
func (c *Client) Next(ctx context.Context) (*Frame, error) {
	select {
	case a, open := <-c.arrivals:
		return c.apply(a, open)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Poll is Next for a game loop: it returns nil at once if no frame has arrived.
func (c *Client) Poll() (*Frame, error) {
	select {
	case a, open := <-c.arrivals:
		return c.apply(a, open)
	default:
		return nil, nil
	}
}

func (c *Client) apply(a arrival, open bool) (f *Frame, err error) {
	if c.failure != nil {
		return nil, c.failure
	}
	if !open {
		return nil, context.Cause(c.ctx)
	}
	c.mu.Lock()
	c.shownTick = a.frame.GetTick()
	c.mu.Unlock()
	if a.schema != "" {
		err = c.mirror.restart(a.schema)
	}
	if err == nil {
		c.mirror.setSelection(a.selection)
		f, err = c.mirror.Apply(a.frame)
	}
	if err != nil {
		c.failure = err
		c.cancel(err)
		return nil, err
	}
	f.Size, f.Arrived, f.Current, f.Refused = a.size, a.at, a.current, a.refused
	c.shownEntity = a.entity
	for _, reconcile := range c.predictors {
		reconcile(f, a.firstPending)
	}
	return f, nil
}

// Entity returns the entity that the player controls, or zero.
func (c *Client) Entity() uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.welcome.GetEntity()
}

// Node returns the name of the node that the client is, or was last, connected to.
func (c *Client) Node() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.welcome.GetNode()
}

// Select changes the selection in place. If the node refuses it, a frame says so and the old one stays.
// A node takes 30 changes a second.
func (c *Client) Select(s Selection) {
	c.mu.Lock()
	defer c.mu.Unlock()
	selection := s.Proto()
	if refusal := checkSelection(selection); refusal != nil {
		c.refusals = append(c.refusals[:min(len(c.refusals), maxRefusals-1)], refusal)
		return
	}
	c.sendSelection(selection)
}

// checkSelection refuses a selection that cannot be sent. It would end every connection that it is sent on.
func checkSelection(s *throngv1.Selection) *Error {
	data, err := proto.Marshal(s)
	if err == nil && len(data) > maxSelectionBytes {
		err = fmt.Errorf("it has %d bytes, and the limit is %d", len(data), maxSelectionBytes)
	}
	if err != nil {
		return &Error{Code: "invalid_argument", Message: fmt.Sprintf("the selection: %v", err)}
	}
	return nil
}

func (c *Client) sendSelection(s *throngv1.Selection) {
	c.revisions++
	c.selections = append(c.selections, revision{c.revisions, s})
	c.conn.command(&throngv1.Command{Kind: &throngv1.Command_Select{Select: s}})
}

// Send sends a player's input, and returns its sequence for comparing with Frame.Applied. The
// value is a plain-data struct, an Input, a json.RawMessage, or nil for all defaults. The input says that
// the player was seeing the mirror's tick. It is applied once, even across a reconnection.
func (c *Client) Send(name string, value any) (uint64, error) {
	c.mu.Lock()
	tick := c.shownTick
	c.mu.Unlock()
	return c.SendSeen(name, value, tick)
}

// SendSeen is Send for a program that draws an earlier tick than the mirror's, as with a Clock.
func (c *Client) SendSeen(name string, value any, seenTick uint64) (uint64, error) {
	return c.send(name, value, seenTick, 0)
}

// SendAt is Send for a program that draws between ticks. Give it what Clock.Tick returned for the picture
// that the player acted on, and the simulation can rewind to that picture.
func (c *Client) SendAt(name string, value any, drawnTick float64) (uint64, error) {
	if !(drawnTick >= 0 && drawnTick < 1<<63) {
		return 0, fmt.Errorf("input %q: %v is not a tick", name, drawnTick)
	}
	tick, fraction := math.Modf(drawnTick)
	return c.send(name, value, uint64(tick), uint32(256*fraction))
}

func (c *Client) send(name string, value any, seenTick uint64, seenFraction uint32) (uint64, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.ctx.Err() != nil:
		return 0, context.Cause(c.ctx)
	case len(c.pending) >= MaxPending:
		return 0, ErrBacklog
	}
	layout, err := c.inputType(name)
	if err != nil {
		return 0, err
	}
	data, err := c.packer.pack(layout, value)
	if err != nil {
		return 0, fmt.Errorf("input %q: %w", name, err)
	}
	c.sequence++
	in := &throngv1.PlayerAction{
		Sequence: c.sequence, SeenTick: seenTick, SeenFraction: seenFraction, Name: name, Payload: &throngv1.PlayerAction_Packed{Packed: packed.Trim(data)},
	}
	c.pending = append(c.pending, in)
	c.sendInput(in)
	return c.sequence, nil
}

// inputType returns the type of an input that this client may send.
func (c *Client) inputType(name string) (*packed.Type, error) {
	if c.welcome.GetEntity() == 0 {
		return nil, errors.New("only a player sends inputs this way; connect with the token that Admit returns")
	}
	i := slices.IndexFunc(c.inputs, func(m codec.Message) bool { return m.Name == name })
	if i < 0 {
		return nil, fmt.Errorf("the world has no player input named %q", name)
	}
	return c.inputs[i].Type, nil
}

// sendInput does nothing between connections.
func (c *Client) sendInput(in *throngv1.PlayerAction) {
	if c.conn != nil {
		c.session.sent = in.GetSequence()
		c.conn.command(&throngv1.Command{Kind: &throngv1.Command_Input{Input: in}})
	}
}

// packer remembers the last JSON that it has packed, since a key that is held down gives the same in every tick.
type packer struct {
	layout     *packed.Type
	text, data []byte
}

// pack goes by way of JSON, which matches fields by name and checks that each value fits.
func (p *packer) pack(t *packed.Type, value any) (data []byte, err error) {
	text, isJSON := value.(json.RawMessage)
	if v := reflect.Indirect(reflect.ValueOf(value)); !isJSON && v.IsValid() {
		own, err := packed.Of(v.Type())
		if err != nil {
			return nil, err
		}
		addressable := reflect.New(v.Type())
		addressable.Elem().Set(v)
		// SAFETY: the pointer is to a value of the type that own describes.
		data = own.Pack(nil, addressable.UnsafePointer())
		if own.Equal(t) {
			return data, t.Validate(data)
		}
		if _, generated := value.(Input); generated {
			return advance(own, t, data)
		}
		text = own.AppendJSON(nil, data)
	}
	if t == p.layout && bytes.Equal(text, p.text) {
		return p.data, nil
	}
	if data, err = t.FromJSON(text); err == nil {
		err = t.Validate(data)
	}
	if err == nil {
		*p = packer{t, bytes.Clone(text), data}
	}
	return data, err
}

// Pending returns how many inputs have been sent and not yet seen applied.
func (c *Client) Pending() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.pending)
}

// Leave asks to end the player's session once its inputs are applied. Next then fails with an Error whose Reason is "left".
func (c *Client) Leave() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.leaving = true
	c.conn.command(&throngv1.Command{Kind: &throngv1.Command_Leave{Leave: true}})
}

// Close ends the subscription. A player's session goes on for its grace period.
func (c *Client) Close() error {
	c.cancel(ErrClosed)
	return nil
}
