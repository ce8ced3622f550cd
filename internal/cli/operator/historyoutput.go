package operator

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	pb "github.com/throng-sim/throng/proto/throng/v1"
)

// The answers about a history in JSON output. Their values are JSON, where the API has them as text.
type (
	shownInput struct {
		Tick   uint64          `json:"tick"`
		Index  uint32          `json:"index"`
		Kind   string          `json:"kind"`
		Name   string          `json:"name"`
		Key    string          `json:"key"`
		Entity uint64          `json:"entity,string"`
		Value  json.RawMessage `json:"value"`
	}
	shownChange struct {
		Tick      uint64        `json:"tick"`
		Shard     uint32        `json:"shard"`
		Entity    uint64        `json:"entity,string"`
		Player    string        `json:"player"`
		What      string        `json:"what"`
		Stage     string        `json:"stage"`
		Processor string        `json:"processor"`
		Input     *shownInput   `json:"input"`
		Fields    []shownField  `json:"fields"`
		Signals   []shownSignal `json:"signals"`
	}
	shownSignal struct {
		Name     string          `json:"name"`
		Sender   uint64          `json:"sender,string"`
		SentTick uint64          `json:"sent_tick"`
		Value    json.RawMessage `json:"value"`
	}
	shownField struct {
		Field string          `json:"field"`
		From  json.RawMessage `json:"from"`
		To    json.RawMessage `json:"to"`
	}
)

func orNull(value string) json.RawMessage { return json.RawMessage(cmp.Or(value, "null")) }

func showAll[T, S any](items []T, show func(T) S) []S {
	shown := make([]S, len(items))
	for i, item := range items {
		shown[i] = show(item)
	}
	return shown
}

func showInput(in *pb.RecordedInput) *shownInput {
	if in == nil {
		return nil
	}
	return &shownInput{in.Tick, in.Index, in.Kind, in.Name, in.Key, in.Entity, orNull(in.Value)}
}

func showChange(c *pb.HistoryChange) shownChange {
	return shownChange{
		c.Tick, c.Shard, c.Entity, c.Player, c.What, c.Stage, c.Processor, showInput(c.Input),
		showAll(c.Fields, showField), showAll(c.Signals, showSignal),
	}
}

func showSignal(s *pb.ReceivedSignal) shownSignal {
	return shownSignal{s.Name, s.Sender, s.SentTick, orNull(s.Value)}
}

func showField(f *pb.FieldChange) shownField {
	return shownField{f.GetField(), orNull(f.GetFrom()), orNull(f.GetTo())}
}

// printRangeJSON prints an answer together with the range that it covers.
func (a *app) printRangeJSON(r *pb.HistoryRange, answer map[string]any) error {
	answer["from"], answer["to"], answer["more"] = r.GetFrom(), r.GetTo(), r.GetMore()
	answer["caveats"] = showAll(r.GetCaveats(), func(c *pb.HistoryCaveat) json.RawMessage { return appendMessage(nil, c.ProtoReflect()) })
	return a.printJSON(answer)
}

func (a *app) printWithCaveats(t *table, caveats []*pb.HistoryCaveat) error {
	for _, caveat := range caveats {
		t.row("Note: " + caveat.Detail + ".")
	}
	return a.printTable(t)
}

func ticksOf(r *pb.HistoryRange) string {
	if r.GetFrom() == r.GetTo() {
		return fmt.Sprintf("tick %d", r.GetTo())
	}
	return fmt.Sprintf("ticks %d to %d", r.GetFrom(), r.GetTo())
}

// subject is whom an input is from or for.
func subject(in *pb.RecordedInput) string {
	if in.Entity != 0 {
		return fmt.Sprint(in.Entity)
	}
	return in.Key
}

func (a *app) printInputs(reply *pb.ListInputsResponse) error {
	if a.json {
		return a.printRangeJSON(reply.Range, map[string]any{"inputs": showAll(reply.Inputs, showInput)})
	}
	t, next := &table{}, ""
	if len(reply.Inputs) > 0 {
		t.row("TICK", "INDEX", "KIND", "NAME", "WHO", "VALUE")
		for _, in := range reply.Inputs {
			t.row(in.Tick, in.Index, in.Kind, cmp.Or(in.Name, "-"), cmp.Or(subject(in), "-"), in.Value)
		}
		t.gap()
		if last := reply.Inputs[len(reply.Inputs)-1]; reply.Range.GetMore() {
			next = fmt.Sprintf(" For more, pass --from %d --from-index %d.", last.Tick, last.Index+1)
		}
	}
	t.row(fmt.Sprintf("%s in %s.%s", counted(uint64(len(reply.Inputs)), "input", "inputs"), ticksOf(reply.Range), next))
	return a.printWithCaveats(t, reply.Range.GetCaveats())
}

// cause says what has made a change.
func cause(c *pb.HistoryChange) string {
	words := []string{c.Stage, c.Processor}
	if in := c.Input; in != nil {
		if c.Processor != "" { // An observer.
			words = append(words, "on input")
		}
		if in.Kind != "world" && in.Kind != "player" {
			words = append(words, in.Kind)
		}
		words = append(words, in.Name)
		if in.Kind != "spawn" { // The change lists its values.
			words = append(words, shorten(in.Value))
		}
		if in.Key != "" {
			words = append(words, "of "+in.Key)
		}
	}
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " ")
}

// maxValueWidth is how much of a cause's value a table shows.
const maxValueWidth = 60

func shorten(value string) string {
	if runes := []rune(value); len(runes) > maxValueWidth {
		return string(runes[:maxValueWidth-3]) + "..."
	}
	return value
}

func describeSignal(s *pb.ReceivedSignal) string {
	text := fmt.Sprintf("given signal %s %s, sent in tick %d", s.Name, shorten(s.Value), s.SentTick)
	if s.Sender != 0 {
		text += fmt.Sprintf(" by %d", s.Sender)
	}
	return text
}

// changeRows adds a row for each thing that has changed. Only the first has the leading cells.
func changeRows(t *table, c *pb.HistoryChange, leading ...any) {
	lines := showAll(c.Signals, describeSignal)
	if c.What != "changed" {
		lines = append(lines, c.What)
	}
	for _, f := range c.Fields {
		lines = append(lines, describeField(f))
	}
	for _, line := range lines {
		t.row(append(leading, line)...)
		for i := range leading {
			leading[i] = ""
		}
	}
}

func describeField(f *pb.FieldChange) string {
	return fmt.Sprintf("%s: %s -> %s", f.GetField(), cmp.Or(f.GetFrom(), "none"), cmp.Or(f.GetTo(), "none"))
}

func (a *app) printTrace(reply *pb.TraceEntityResponse) error {
	if a.json {
		return a.printRangeJSON(reply.Range, map[string]any{"changes": showAll(reply.Changes, showChange)})
	}
	t, next := &table{}, ""
	if len(reply.Changes) > 0 {
		t.row("TICK", "SHARD", "BY", "CHANGE")
		for _, c := range reply.Changes {
			changeRows(t, c, c.Tick, c.Shard, cause(c))
		}
		t.gap()
	}
	if reply.Range.GetMore() {
		next = fmt.Sprintf(" For more, pass --from %d.", reply.Range.GetTo()+1)
	}
	t.row(fmt.Sprintf("%s in %s.%s", counted(uint64(len(reply.Changes)), "change", "changes"), ticksOf(reply.Range), next))
	return a.printWithCaveats(t, reply.Range.GetCaveats())
}

func (a *app) printDiff(reply *pb.DiffTicksResponse) error {
	if a.json {
		return a.printRangeJSON(reply.Range, map[string]any{
			"stats": showAll(reply.Stats, showField), "total": reply.Total, "changes": showAll(reply.Changes, showChange),
		})
	}
	t := &table{}
	for _, stat := range reply.Stats {
		t.row(describeField(stat))
	}
	if len(reply.Stats) > 0 {
		t.gap()
	}
	if len(reply.Changes) > 0 {
		t.row("ENTITY", "PLAYER", "SHARD", "CHANGE")
		for _, c := range reply.Changes {
			changeRows(t, c, c.Entity, cmp.Or(c.Player, "-"), c.Shard)
		}
		t.gap()
	}
	t.row(fmt.Sprintf("%d of %s between tick %d and tick %d.",
		len(reply.Changes), counted(reply.Total, "entity that differs", "entities that differ"), reply.Range.GetFrom(), reply.Range.GetTo()))
	return a.printWithCaveats(t, reply.Range.GetCaveats())
}

func (a *app) printFound(reply *pb.FindTickResponse) error {
	value := showField(reply.Value)
	if a.json {
		answer := map[string]any{"found": reply.Found, "tick": nil, "before_tick": nil, "metric": value.Field, "before": value.From, "value": value.To}
		if reply.Found {
			answer["tick"] = reply.Tick
		}
		if reply.Value.GetFrom() != "" {
			answer["before_tick"] = reply.BeforeTick
		}
		return a.printRangeJSON(reply.Range, answer)
	}
	t := &table{}
	switch {
	case !reply.Found:
		t.row(fmt.Sprintf("Not past the bound in %s; at the end, %s is %s.", ticksOf(reply.Range), value.Field, value.To))
	case reply.Value.GetFrom() == "":
		t.row(fmt.Sprintf("In tick %d, %s is already %s.", reply.Tick, value.Field, value.To))
	case reply.BeforeTick+1 < reply.Tick:
		t.row(fmt.Sprintf("Between ticks %d and %d, %s goes from %s to %s.", reply.BeforeTick, reply.Tick, value.Field, value.From, value.To))
	default:
		t.row(fmt.Sprintf("In tick %d, %s goes from %s to %s.", reply.Tick, value.Field, value.From, value.To))
	}
	return a.printWithCaveats(t, reply.Range.GetCaveats())
}
