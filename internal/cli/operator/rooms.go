package operator

import (
	"encoding/json"
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"github.com/throng-sim/throng/internal/cli"
	"github.com/throng-sim/throng/internal/step/signalqueue"
	pb "github.com/throng-sim/throng/proto/throng/v1"
)

func (a *app) roomsCommand() *cobra.Command {
	limit := cli.Count(100)
	cmd := &cobra.Command{
		Use:   "rooms",
		Short: "List the rooms that have entities, the fullest first",
		Long: `Lists the rooms that have entities, the fullest first.

A world keeps no names, so a room that is not a number shows as "#" and the hash of
its name. Every --room takes that form too. Put it in quotes for the shell.`,
		Example: "  coordinator rooms\n  coordinator --json rooms --limit 0 | jq .total",
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			request := &pb.ListRoomsRequest{Limit: uint32(min(max(limit, 1), math.MaxUint32))} // to the node, 0 means the default
			reply, err := call(cmd.Context(), a, reading, operatorClient.ListRooms, request)
			if err != nil {
				return err
			}
			if limit == 0 {
				reply.Rooms = nil
			}
			if a.json {
				return a.printJSON(reply)
			}
			t := &table{}
			if len(reply.Rooms) > 0 {
				t.row("ROOM", "ENTITIES", "SHARD", "NODE")
				for _, room := range reply.Rooms {
					t.row(room.Room, cli.Grouped(room.Entities), room.Shard, room.Node)
				}
				t.gap()
			}
			t.row(fmt.Sprintf("%d of %s at tick %d.", len(reply.Rooms), counted(reply.Total, "room", "rooms"), reply.Tick))
			return a.printTable(t)
		},
	}
	cmd.Flags().Var(&limit, "limit", "list at most N")
	return cmd
}

// roomFlag is a room's name, or its hash as "rooms" lists it.
type roomFlag string

func (r *roomFlag) String() string { return string(*r) }
func (r *roomFlag) Type() string   { return "string" }

func (r *roomFlag) Set(text string) error {
	*r = roomFlag(text)
	return signalqueue.CheckKey(text)
}

// roomOf returns an entity's room as --room takes it, or "" for the open world.
func roomOf(e shownEntity) string {
	var room struct {
		Key struct {
			Raw struct {
				High uint64 `json:"high,string"`
				Low  uint64 `json:"low,string"`
			}
		}
	}
	if json.Unmarshal(e.Fragments["throng.room"], &room) != nil || room.Key.Raw.High == 0 {
		return ""
	}
	return signalqueue.Key(room.Key.Raw).String()
}
