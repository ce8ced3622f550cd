package operator

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"connectrpc.com/connect"
	"github.com/spf13/cobra"

	"github.com/throng-sim/throng/internal/cli"
	pb "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/proto/throng/v1/throngv1connect"
	"github.com/throng-sim/throng/replication/client"
)

// reconnectTimeout is how long a stream tries to reconnect. It outlasts a node's restart.
const reconnectTimeout = 30 * time.Second

func (a *app) watchCommand() *cobra.Command {
	var selection client.Selection
	var box string
	var frames cli.Count
	cmd := &cobra.Command{
		Use:   "watch",
		Short: "Print a line for each frame of a subscription",
		Long: `Prints a line for each frame of a subscription, until interrupted.

With --json, the first frame has everything in "enter", and later ones what has changed.
If the node goes away, the watch goes on at another address of --addr.`,
		Example: "  coordinator watch\n  coordinator --json watch --fragments position --box 0,0,100,100 --frames 30",
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if box != "" {
				v, err := parseNumbers("--box", "X0,Y0,X1,Y1", box, 4, 4)
				if err != nil {
					return err
				}
				selection.Area = client.Box{MinX: v[0], MinY: v[1], MaxX: v[2], MaxY: v[3]}
			}
			return a.watch(cmd.Context(), selection, uint64(frames))
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&selection.Fragments, "fragments", nil, "only these replicated fragments, as `A,B`")
	flags.StringSliceVar(&selection.Templates, "templates", nil, "only entities of these templates, as `A,B`")
	flags.StringVar(&box, "box", "", "only entities in the area `X0,Y0,X1,Y1`")
	flags.Var((*roomFlag)(&selection.Room), "room", "only the room of this `NAME` (default: the open world, or all rooms of a keyed world)")
	flags.Uint32Var(&selection.Every, "every", 1, "a frame every `N` ticks")
	flags.Var(&frames, "frames", "stop after `N` frames")
	a.completeFlag(cmd, "fragments", a.fragmentNames)
	a.completeFlag(cmd, "templates", a.templateNames)
	a.completeFlag(cmd, "room", a.roomNames)
	return cmd
}

// streamOptions waits for a node that knows its world, and returns the way to subscribe there.
func (a *app) streamOptions(ctx context.Context) (o client.Options, schema string, err error) {
	err = a.try(ctx, reading, func(ctx context.Context, _ operatorClient) error {
		response, err := a.link.world(a.link.current).Describe(ctx, connect.NewRequest(new(pb.DescribeRequest)))
		if err == nil {
			schema = response.Msg.GetSchema()
		}
		return err
	})
	if err != nil {
		return o, "", err
	}
	l := a.link
	return client.Options{
		Addresses: slices.Concat(l.urls[l.current:], l.urls[:l.current]), Token: a.token, Patience: cmp.Or(a.timeout, reconnectTimeout),
		// A WebSocket needs HTTP/1.1.
		HTTPClient: &http.Client{Transport: &http.Transport{TLSClientConfig: l.tls.Clone()}},
	}, schema, nil
}

func (l *connection) world(node int) throngv1connect.WorldServiceClient {
	return throngv1connect.NewWorldServiceClient(l.http, l.urls[node], connect.WithReadMaxBytes(maxReply))
}

// dial subscribes, within the time for a call.
func (a *app) dial(ctx context.Context, o client.Options) (*client.Client, error) {
	timeout := cmp.Or(a.timeout, reading.timeout)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	c, err := client.Dial(ctx, o)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf(`no frame came in %s; "coordinator status" shows what the world waits for`, timeout)
	}
	return c, err
}

func (a *app) watch(ctx context.Context, selection client.Selection, frames uint64) error {
	o, _, err := a.streamOptions(ctx)
	if err != nil {
		return err
	}
	o.Selection, o.Exact = selection, true
	c, err := a.dial(ctx, o)
	if err != nil {
		return err
	}
	defer c.Close()
	var shown *client.Entity
	for n := uint64(0); frames == 0 || n < frames; {
		last := c.Mirror().Tick()
		frame, err := c.Next(ctx)
		switch {
		case ctx.Err() != nil:
			return nil // an interrupt is how a watch ends
		case err != nil:
			return fmt.Errorf("the stream ended after tick %d: %w", last, err)
		case n > 0 && frame.Tick == last && len(frame.Entered)+len(frame.Updated)+len(frame.Left) == 0:
			continue // a new connection has confirmed the tick
		case a.json:
			err = a.printJSON(watchLine(c.Mirror(), frame))
		default:
			shown = entityToShow(c.Mirror(), frame, shown)
			err = a.print(nil, "%s", watchSentence(c.Mirror(), frame, shown))
		}
		if err != nil {
			return err
		}
		n++
	}
	return nil
}

// watchedFrame is a line of the JSON output of watch.
type watchedFrame struct {
	Tick   uint64          `json:"tick"`
	Enter  []watchedEntity `json:"enter"`
	Update []watchedEntity `json:"update"`
	Leave  []string        `json:"leave"`
	// Destroyed holds those of Leave that no longer exist.
	Destroyed    []string                `json:"destroyed"`
	Events       []watchedEvent          `json:"events"`
	Globals      map[string]client.Value `json:"globals"`
	EventsMissed bool                    `json:"events_missed"`
	History      uint64                  `json:"history"`
}

type watchedEntity struct {
	ID        uint64                  `json:"id,string"`
	Template  string                  `json:"template,omitempty"`
	Fragments map[string]client.Value `json:"fragments"`
	Removed   []string                `json:"removed,omitempty"`
}

type watchedEvent struct {
	Name     string         `json:"name"`
	Tick     uint64         `json:"tick"`
	Entity   uint64         `json:"entity,string"`
	Position json.Marshaler `json:"position,omitempty"`
	Payload  client.Value   `json:"payload"`
}

func watchLine(mirror *client.Mirror, frame *client.Frame) watchedFrame {
	line := watchedFrame{
		Tick: frame.Tick, Enter: []watchedEntity{}, Update: []watchedEntity{}, Leave: []string{}, Destroyed: []string{},
		Events: []watchedEvent{}, Globals: map[string]client.Value{}, EventsMissed: frame.EventsMissed, History: frame.History,
	}
	for _, e := range frame.Entered {
		line.Enter = append(line.Enter, watchedEntity{ID: e.ID(), Template: e.Template(), Fragments: changedValues(e)})
	}
	for _, e := range frame.Updated {
		line.Update = append(line.Update, watchedEntity{ID: e.ID(), Fragments: changedValues(e), Removed: e.Removed()})
	}
	for _, e := range frame.Left {
		id := strconv.FormatUint(e.ID(), 10)
		line.Leave = append(line.Leave, id)
		if e.Destroyed() {
			line.Destroyed = append(line.Destroyed, id)
		}
	}
	for _, e := range frame.Events {
		event := watchedEvent{Name: e.Name, Tick: e.Tick, Entity: e.Entity, Payload: e.Payload}
		if len(e.Position) == 3 {
			event.Position = eventPosition(e.Position)
		}
		line.Events = append(line.Events, event)
	}
	for _, name := range frame.Globals {
		line.Globals[name], _ = mirror.Global(name)
	}
	return line
}

// eventPosition is an event's position. A coordinate that JSON has no number for is null.
type eventPosition []float64

func (p eventPosition) MarshalJSON() ([]byte, error) {
	coordinate := func(v float64) json.RawMessage {
		text, _ := json.Marshal(v)
		return text
	}
	return json.Marshal(map[string]json.RawMessage{"x": coordinate(p[0]), "y": coordinate(p[1]), "z": coordinate(p[2])})
}

func changedValues(e *client.Entity) map[string]client.Value {
	values := map[string]client.Value{}
	for _, name := range e.Changed() {
		values[name], _ = e.Value(name)
	}
	return values
}

// entityToShow returns the entity whose position the lines show: the same one for as long as it is in view.
func entityToShow(mirror *client.Mirror, frame *client.Frame, shown *client.Entity) *client.Entity {
	if shown != nil && mirror.Entity(shown.ID()) == shown {
		return shown
	}
	for _, e := range slices.Concat(frame.Updated, frame.Entered) {
		if _, placed := e.Position(); placed {
			return e
		}
	}
	return nil
}

func watchSentence(mirror *client.Mirror, frame *client.Frame, shown *client.Entity) string {
	var line strings.Builder
	fmt.Fprintf(&line, "tick %d: %s; %s entered, %s changed, %s left", frame.Tick, counted(uint64(mirror.Len()), "entity", "entities"),
		cli.Grouped(uint64(len(frame.Entered))), cli.Grouped(uint64(len(frame.Updated))), cli.Grouped(uint64(len(frame.Left))))
	if len(frame.Events) > 0 {
		fmt.Fprintf(&line, "; %s", counted(uint64(len(frame.Events)), "event", "events"))
	}
	if frame.EventsMissed {
		line.WriteString("; events were missed")
	}
	if shown != nil {
		if p, placed := shown.Position(); placed {
			fmt.Fprintf(&line, "; %d is at (%.2f, %.2f)", shown.ID(), p[0], p[1])
		}
	}
	return line.String()
}
