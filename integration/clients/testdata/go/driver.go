// Command driver plays through the Go client. Package clients describes its commands and lines.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync/atomic"

	"connectrpc.com/connect"

	"driver/game"
	_ "driver/wild"

	"github.com/throng-sim/throng/ecs"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/client"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func main() {
	ctx, key, addresses := context.Background(), os.Args[1], os.Args[3:]
	backend := client.NewClusterBackend(addresses, os.Args[2], nil)
	session := must(backend.Admit(ctx, connect.NewRequest(&throngv1.AdmitRequest{Key: key}))).Msg.Session
	seconds := uint32(3)
	c := must(client.Dial(ctx, client.Options{Addresses: addresses, Refresh: func(ctx context.Context) (string, error) {
		renewed, err := backend.Admit(ctx, connect.NewRequest(&throngv1.AdmitRequest{Key: key, RenewSession: session, TokenSeconds: seconds}))
		if err != nil {
			return "", err
		}
		seconds = 0
		fmt.Println("token")
		return renewed.Msg.Token, nil
	}}))

	// Only this goroutine may read the mirror, so "show" waits for the next frame.
	var showing atomic.Bool
	go obey(c, &showing)
	for {
		f, err := c.Next(ctx)
		if ended, ok := errors.AsType[*client.Error](err); ok {
			fmt.Println("closed", ended.Reason)
			return
		}
		report(c, must(f, err), showing.Swap(false))
	}
}

func obey(c *client.Client, showing *atomic.Bool) {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		switch command, argument, _ := strings.Cut(lines.Text(), " "); command {
		case "move":
			must(game.MoveInput{Dx: float32(must(strconv.Atoi(argument))), Flair: 1}.Send(c))
		case "echo":
			in := game.FuncInput{
				Class: -300, MaxHp: 1, MaxHp_2: 2, ABC: ecs.NewText[[8]byte](`é"x`), LineBreak: true, SummaryXYS: 1.5, X9lives: -70000,
				GrU00F6U00DFe: 1<<64 - 1, Proto: game.FuncInputProto{Count: 5}, Send_2: 4294967301, Pair: [2]int8{-1, 2}, Gone: 10, Old: 6,
			}
			in.Items.Append(game.FuncInputItems{Count: 8})
			in.Items.Append(game.FuncInputItems{Count: 9})
			must(in.Send(c))
		case "show":
			showing.Store(true)
		case "leave":
			c.Leave()
		}
	}
	os.Exit(1)
}

func report(c *client.Client, f *client.Frame, show bool) {
	for _, refusal := range f.Refused {
		fmt.Println("refused", refusal.Sequence, refusal.Code, refusal.Message)
	}
	for _, event := range f.Events {
		if v, ok := game.EventEventOf(event); ok {
			fmt.Println("event", words(v.Class, v.MaxHp, v.MaxHp_2, v.ABC, v.LineBreak, v.SummaryXYS, v.X9lives, v.GrU00F6U00DFe, v.Proto.Count, uint64(v.Send),
				commas(v.Items.Items()), commas(v.Pair[:]), v.Gone, v.Old))
		}
	}
	me := c.Mirror().Entity(c.Entity())
	if me == nil { // It has left.
		return
	}
	position, _ := game.PositionOf(me)
	walk, _ := game.WalkOf(me)
	fmt.Println("frame", f.Tick, f.Full, f.Applied, c.Node(), me.ID(), position.X, walk.Steps, c.Mirror().Len())
	if show {
		v, _ := game.ClassOf(me)
		g, _ := game.DefaultGlobalOf(c.Mirror())
		fmt.Println("shown", words(v.Class, v.MaxHp, v.MaxHp_2, v.ABC, v.LineBreak, v.SummaryXYS, v.X9lives, v.GrU00F6U00DFe, v.Proto.Count, uint64(v.Send),
			commas(v.Items.Items()), commas(v.Pair[:]), v.Gone, v.Old,
			"|", g.Class, g.MaxHp, g.MaxHp_2, g.ABC, g.LineBreak, g.SummaryXYS, g.X9lives, g.GrU00F6U00DFe, g.Proto.Count, uint64(g.Send),
			commas(g.Items.Items()), commas(g.Pair[:]), g.Gone, g.Old))
	}
}

func words(values ...any) string { return strings.TrimSpace(fmt.Sprintln(values...)) }

func commas(list any) string {
	return strings.NewReplacer("[", "", "]", "", "{", "", "}", "", " ", ",").Replace(fmt.Sprint(list))
}
