package operator

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/throng-sim/throng/internal/cli"
	pb "github.com/throng-sim/throng/proto/throng/v1"
)

// shownEntity is an entity in JSON output.
type shownEntity struct {
	ID        uint64                     `json:"id,string"`
	Shard     uint32                     `json:"shard"`
	Node      string                     `json:"node"`
	Template  string                     `json:"template"`
	Fragments map[string]json.RawMessage `json:"fragments"`
}

// shownLine is a line of an entity's explanation in JSON output.
type shownLine struct {
	Label string `json:"label"`
	Text  string `json:"text"`
}

func showEntity(state *pb.EntityState) (shownEntity, error) {
	e := shownEntity{ID: state.GetId(), Shard: state.GetShard(), Node: state.GetNode(), Template: state.GetTemplate()}
	if err := json.Unmarshal([]byte(state.GetFragments()), &e.Fragments); err != nil {
		return e, fmt.Errorf("the fragments of entity %d are unreadable: %w", e.ID, err)
	}
	return e, nil
}

func (a *app) entityCommand() *cobra.Command {
	var key string
	cmd := &cobra.Command{
		Use:     "entity ENTITY|--key KEY",
		Short:   "Explain one entity, and show all of its fragments",
		Example: "  coordinator entity 4294967301\n  coordinator entity --key alice",
		Args:    arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			wanted, err := target(argument(args, 0), key, "by its ID or with --key KEY")
			if err != nil {
				return err
			}
			reply, err := call(cmd.Context(), a, reading, operatorClient.GetEntity, &pb.GetEntityRequest{Target: wanted})
			if err != nil {
				return err
			}
			e, err := showEntity(reply.Entity)
			if err != nil {
				return err
			}
			lines := []shownLine{}
			for _, line := range reply.GetExplanation().GetLines() {
				lines = append(lines, shownLine{line.GetLabel(), line.GetText()})
			}
			if a.json {
				return a.printJSON(struct {
					Tick uint64 `json:"tick"`
					shownEntity
					Room        string      `json:"room,omitempty"`
					Explanation []shownLine `json:"explanation"`
				}{reply.Tick, e, roomOf(e), lines})
			}
			t := &table{}
			t.row(fmt.Sprintf("Entity %d (%s) is on shard %d of node %s at tick %d.", e.ID, cmp.Or(e.Template, "no template"), e.Shard, e.Node, reply.Tick))
			if room := roomOf(e); room != "" {
				t.row(fmt.Sprintf("It is in room %s.", room))
			}
			t.gap()
			for _, line := range lines {
				t.row(line.Label, line.Text)
			}
			if len(lines) > 0 {
				t.gap()
			}
			for _, name := range slices.Sorted(maps.Keys(e.Fragments)) {
				t.row(name, string(e.Fragments[name]))
			}
			return a.printTable(t)
		},
	}
	cmd.Flags().StringVar(&key, "key", "", "name the entity by its `KEY`")
	return cmd
}

func (a *app) queryCommand() *cobra.Command {
	request := &pb.QueryEntitiesRequest{}
	var box string
	limit := cli.Count(100)
	cmd := &cobra.Command{
		Use:     "query",
		Short:   "List and count entities, by fragment, template, area and room",
		Example: "  coordinator query --fragments velocity --box 0,0,100,100\n  coordinator --json query --template pedestrian --limit 0 | jq .total",
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if box != "" {
				if request.Box, err = parseNumbers("--box", "X0,Y0,X1,Y1", box, 4, 4); err != nil {
					return err
				}
			}
			request.Limit = uint32(min(max(limit, 1), math.MaxUint32)) // to the node, 0 means the default
			reply, err := call(cmd.Context(), a, reading, operatorClient.QueryEntities, request)
			if err != nil {
				return err
			}
			if limit == 0 {
				reply.Entities = nil
			}
			entities := make([]shownEntity, len(reply.Entities))
			for i, state := range reply.Entities {
				if entities[i], err = showEntity(state); err != nil {
					return err
				}
			}
			if a.json {
				return a.printJSON(map[string]any{"tick": reply.Tick, "total": reply.Total, "entities": entities})
			}
			t := entityTable(entities, request.Fragments)
			t.row(fmt.Sprintf("%d of %s at tick %d.", len(entities), counted(reply.Total, "match", "matches"), reply.Tick))
			return a.printTable(t)
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&request.Fragments, "fragments", nil, "only entities with all of these fragments and tags, as `NAME,...`; they are shown")
	flags.StringVar(&request.Template, "template", "", "only entities made from this `TEMPLATE`")
	flags.StringVar(&box, "box", "", "only entities in the area `X0,Y0,X1,Y1`")
	flags.Var((*roomFlag)(&request.Room), "room", "only entities in the room of this `NAME`; without it, --box is in the open world if there is one")
	flags.Var(&limit, "limit", "list at most N, those with the lowest IDs")
	flags.Uint64Var(&request.After, "after", 0, "list only IDs above this `ENTITY`, for the next page")
	a.completeFlag(cmd, "fragments", a.fragmentNames)
	a.completeFlag(cmd, "template", a.templateNames)
	a.completeFlag(cmd, "room", a.roomNames)
	return cmd
}

func entityTable(entities []shownEntity, fragments []string) *table {
	t := &table{}
	if len(entities) == 0 {
		return t
	}
	fragments = slices.DeleteFunc(slices.Clone(fragments), func(name string) bool { return name == "position" })
	header := []any{"ENTITY", "SHARD", "TEMPLATE", "X", "Y"}
	for _, name := range fragments {
		header = append(header, strings.ToUpper(name))
	}
	t.row(header...)
	for _, e := range entities {
		row := []any{e.ID, e.Shard, cmp.Or(e.Template, "-"), "-", "-"}
		var position struct{ X, Y float64 }
		if json.Unmarshal(e.Fragments["position"], &position) == nil {
			row[3], row[4] = fmt.Sprintf("%.2f", position.X), fmt.Sprintf("%.2f", position.Y)
		}
		for _, name := range fragments {
			row = append(row, string(e.Fragments[name]))
		}
		t.row(row...)
	}
	t.gap()
	return t
}
