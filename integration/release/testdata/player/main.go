// The tests build this in a release's source. It does with the Go client what play.mjs does with
// the JavaScript one, and prints what it saw. Its arguments are a node's address and a backend's token.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"

	"connectrpc.com/connect"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/client"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type coins struct{ Coins uint32 }

func main() {
	ctx, address, token := context.Background(), os.Args[1], os.Args[2]
	var saw struct {
		Motes, Coins uint32
		Position     [3]float64
		Events, Paid []uint32
		Reason       string
		Acknowledged bool
	}

	watcher := must(client.Dial(ctx, client.Options{Addresses: []string{address}, Token: token, Exact: true, Selection: client.Selection{Templates: []string{"mote"}}}))
	for len(must(watcher.Next(ctx)).Updated) == 0 {
	}
	saw.Motes = uint32(watcher.Mirror().Len())

	backend := client.NewBackend(address, token, nil)
	admitted := must(backend.Admit(ctx, connect.NewRequest(&throngv1.AdmitRequest{Key: "go"}))).Msg
	player := must(client.Dial(ctx, client.Options{Addresses: []string{address}, Token: admitted.Token}))
	must(player.Send("earn", coins{30}))
	last := must(player.Send("earn", coins{40}))
	for applied := uint64(0); applied < last; {
		frame := must(player.Next(ctx))
		applied = frame.Applied
		for _, event := range frame.Events {
			var earned coins
			must(0, event.Payload.Decode(&earned))
			saw.Events = append(saw.Events, earned.Coins)
		}
	}
	me := player.Mirror().Entity(admitted.Entity)
	wallet, _ := must(client.FragmentOf[coins](player.Mirror(), "wallet")).Get(me)
	saw.Coins = wallet.Coins
	saw.Position, _ = me.Position()
	player.Leave()
	for saw.Reason == "" {
		_, err := player.Next(ctx)
		if ended, ok := errors.AsType[*client.Error](err); ok {
			saw.Reason = ended.Reason
		} else {
			must(0, err)
		}
	}

	read := func() []*throngv1.OutboxRecord {
		return must(backend.ReadOutbox(ctx, connect.NewRequest(new(throngv1.ReadOutboxRequest)))).Msg.Records
	}
	var through *throngv1.OutboxCursor
	for _, r := range read() {
		if r.Name == "paid" {
			saw.Paid, through = append(saw.Paid, uint32(r.Payload.GetStructValue().Fields["coins"].GetNumberValue())), r.Cursor
		}
	}
	must(backend.AckOutbox(ctx, connect.NewRequest(&throngv1.AckOutboxRequest{Through: through})))
	saw.Acknowledged = true
	for _, r := range read() {
		saw.Acknowledged = saw.Acknowledged && r.Name != "paid"
	}
	must(0, json.NewEncoder(os.Stdout).Encode(saw))
}
