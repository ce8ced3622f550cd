package players

import (
	"context"
	"encoding/binary"
	"io"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"google.golang.org/protobuf/proto"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/client"
)

// Each player sends so many inputs a second. A thin one walks at a speed in m/s, and turns by an angle with each input.
const inputRate, walkSpeed, walkTurn = 10, 3, 0.15

// playThin connects a player that reads its frames without decoding them, until ctx ends. The node sees no
// difference, and two cores are enough for it and thousands of these.
func playThin(ctx context.Context, address, token string, selection client.Selection, player int, frames *atomic.Int64) error {
	conn, _, err := websocket.Dial(ctx, "ws://"+address+"/ws", nil) //nolint:bodyclose // The connection owns the body.
	if err != nil {
		return err
	}
	conn.SetReadLimit(-1)
	context.AfterFunc(ctx, func() { _ = conn.CloseNow() })
	send := func(r *throngv1.PlayRequest) error {
		return conn.Write(context.Background(), websocket.MessageBinary, must(proto.Marshal(r)))
	}
	go func() {
		for {
			kind, message, err := conn.Reader(context.Background())
			if err != nil {
				return
			}
			if _, err = io.Copy(io.Discard, message); err == nil && kind == websocket.MessageBinary {
				frames.Add(1)
			}
		}
	}()
	subscribe := &throngv1.SubscribeRequest{Encoding: throngv1.Encoding_ENCODING_COMPACT, Token: token, Parts: true, Selection: selection.Proto()}
	if err := send(&throngv1.PlayRequest{Kind: &throngv1.PlayRequest_Subscribe{Subscribe: subscribe}}); err != nil {
		return err
	}
	go walk(ctx, rand.New(rand.NewPCG(2, uint64(player))), send)
	return nil
}

// walk steers in a circle, out of step with the ticks and with the other players.
func walk(ctx context.Context, r *rand.Rand, send func(*throngv1.PlayRequest) error) {
	const period = time.Second / inputRate
	time.Sleep(time.Duration(r.Int64N(int64(period))))
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for sequence, heading := uint64(1), 2*math.Pi*r.Float64(); ctx.Err() == nil; sequence, heading = sequence+1, heading+walkTurn {
		sin, cos := math.Sincos(heading)
		packed := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, math.Float64bits(walkSpeed*cos)), math.Float64bits(walkSpeed*sin))
		input := &throngv1.PlayerAction{Sequence: sequence, Name: "steer", Payload: &throngv1.PlayerAction_Packed{Packed: packed}}
		if send(&throngv1.PlayRequest{Kind: &throngv1.PlayRequest_Command{Command: &throngv1.Command{Kind: &throngv1.Command_Input{Input: input}}}}) != nil {
			return
		}
		<-ticker.C
	}
}
