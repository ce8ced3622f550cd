package replication_test

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/coder/websocket"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/throng-sim/throng/internal/auth"
	"github.com/throng-sim/throng/internal/testing/testgame"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/proto/throng/v1/throngv1connect"
	"github.com/throng-sim/throng/replication/client"
)

func TestPlayerCannotReadAnothersPrivateFragments(t *testing.T) {
	g := startGame(t)
	ann, mate, foe := g.join("ann", testgame.JoinData{Team: 1}), g.join("mate", testgame.JoinData{Team: 1}), g.join("foe", testgame.JoinData{Team: 2})
	spectator := g.join("spectator", testgame.JoinData{Team: 1, Policy: "spectator"})
	backend := g.dial(client.Options{Token: g.token(auth.Backend)})
	foe.Select(client.Selection{Fragments: []string{"position", "name", "walk", "wallet", "orders"}, Entities: []uint64{ann.Entity()}})
	for v, want := range map[viewer]string{
		ann: "name orders position walk wallet", backend: "name orders position walk wallet",
		mate: "name orders position walk", foe: "name position walk", spectator: "position",
	} {
		v.until(func(f *client.Frame) bool { return f.Current && v.Mirror().Entity(ann.Entity()) != nil })
		if got := strings.Join(slices.Sorted(slices.Values(v.Mirror().Entity(ann.Entity()).Fragments())), " "); got != want {
			t.Errorf("entity %d sees %q of ann, want %q", v.Entity(), got, want)
		}
	}
}

func TestPlayerCannotWidenItsView(t *testing.T) {
	g := startGame(t, "params.entities=1000")
	far := g.admit("far", testgame.JoinData{X: 300, Y: 300})
	ann := g.join("ann", testgame.JoinData{X: 100, Y: 100})
	for _, selection := range []client.Selection{
		{},
		{Area: client.Follow{Radius: 1000}},
		{Area: client.Follow{Entity: far.GetEntity(), Radius: 50}},
		{Area: client.Follow{Key: "far", Radius: 50}},
		{Area: client.Box{MaxX: 400, MaxY: 400}},
		{Area: client.Circle{X: 300, Y: 300, Radius: 50}},
		{Entities: []uint64{far.GetEntity()}, Keys: []string{"far"}},
		{Templates: []string{"avatar"}},
	} {
		ann.Select(selection)
		must(ann.Send("move", nil))
		ann.untilApplied(must(ann.Send("move", nil)))
		if f := ann.until(func(f *client.Frame) bool { return f.Current }); len(f.Refused) > 0 || ann.Mirror().Entity(ann.Entity()) == nil {
			t.Fatalf("%+v: %v", selection, f.Refused)
		}
		for e := range ann.Mirror().Entities() {
			if p, _ := e.Position(); math.Hypot(p[0]-100, p[1]-100) > 50.01 {
				t.Fatalf("with %+v it sees an entity at %v", selection, p)
			}
		}
	}
}

func TestPlayerCannotDriveAnothersEntityOrCallOtherRolesMethods(t *testing.T) {
	g := startGame(t)
	victim, token := g.admit("victim", testgame.JoinData{}), g.admit("ann", testgame.JoinData{}).GetToken()
	stream := must(g.http2(victim.GetToken()).Subscribe(g.ctx, connect.NewRequest(new(throngv1.SubscribeRequest))))
	defer stream.Close()
	stream.Receive()

	ann := g.http2(token)
	move := &throngv1.Command{Kind: &throngv1.Command_Input{Input: &throngv1.PlayerAction{Sequence: 1, Name: "move"}}}
	_, err := ann.Steer(g.ctx, connect.NewRequest(&throngv1.SteerRequest{Subscription: stream.Msg().GetWelcome().GetSubscription(), Command: move}))
	if connect.CodeOf(err) != connect.CodeNotFound || stream.Msg().GetWelcome() == nil {
		t.Errorf("steering another's subscription gives %v", err)
	}
	posing := must(ann.Subscribe(g.ctx, connect.NewRequest(&throngv1.SubscribeRequest{Player: &throngv1.PlayerSession{Key: "victim", Session: victim.GetSession()}})))
	if posing.Receive() || connect.CodeOf(posing.Err()) != connect.CodePermissionDenied {
		t.Errorf("playing another's session gives %v", posing.Err())
	}

	forbidden := []string{"WorldService/Admit", "WorldService/Kick", "WorldService/Submit", "WorldService/ReadOutbox", "WorldService/AckOutbox", "WorldService/Density"}
	for _, procedure := range []string{throngv1connect.OperatorServicePauseProcedure, throngv1connect.OperatorServiceQueryEntitiesProcedure} {
		forbidden = append(forbidden, strings.TrimPrefix(procedure, "/throng.v1."))
	}
	for _, method := range forbidden {
		if status := g.post(method, token, "{}"); status != http.StatusForbidden {
			t.Errorf("a player's call of %s gives status %d", method, status)
		}
	}
}

func (g *game) post(method, token, body string) int {
	request := must(http.NewRequestWithContext(g.ctx, http.MethodPost, "http://"+g.address+"/throng.v1."+method, strings.NewReader(body)))
	request.Header.Set("Content-Type", "application/json")
	response := must(withToken{http.DefaultTransport, token}.Do(request))
	response.Body.Close()
	return response.StatusCode
}

func TestMissingExpiredAndAlteredTokensAreRefused(t *testing.T) {
	g := startGame(t)
	parts := strings.Split(g.admit("ann", testgame.JoinData{}).GetToken(), ".")
	claims := string(must(base64.RawURLEncoding.DecodeString(parts[1])))
	parts[1] = base64.RawURLEncoding.EncodeToString([]byte(strings.Replace(claims, "player", "operator", 1)))
	for name, token := range map[string]string{
		"missing": "",
		"expired": must(g.authority.Sign(auth.Claims{Role: auth.Operator, Expires: time.Now().Add(-time.Hour)})),
		"altered": strings.Join(parts, "."),
		"foreign": must(auth.New(nil).Sign(auth.Claims{Role: auth.Operator, Expires: time.Now().Add(time.Hour)})),
	} {
		if _, err := client.Dial(g.ctx, client.Options{Addresses: []string{g.address}, Token: token}); refusal(t, err).Code != "unauthenticated" {
			t.Errorf("over WebSocket, the %s token gives %v", name, err)
		}
		stream, err := g.http2(token, connect.WithGRPC()).Subscribe(g.ctx, connect.NewRequest(new(throngv1.SubscribeRequest)))
		if err == nil && !stream.Receive() {
			err = stream.Err()
		}
		if connect.CodeOf(err) != connect.CodeUnauthenticated {
			t.Errorf("over gRPC, the %s token gives %v", name, err)
		}
	}
}

func TestStreamEndsWithItsTokenUnlessItIsRenewed(t *testing.T) {
	g := startGame(t)
	brief := func(context.Context) (string, error) {
		return g.authority.Sign(auth.Claims{Role: auth.Backend, Expires: time.Now().Add(4 * time.Second)})
	}
	fixed, renewing := g.dial(client.Options{Token: must(brief(g.ctx))}), g.dial(client.Options{Refresh: brief})
	renewing.next()
	if got := fixed.end(); got.Code != "unauthenticated" {
		t.Errorf("it ends with %+v", got)
	}
	renewing.until(func(f *client.Frame) bool { return f.Full })
}

// rawPlayer speaks the WebSocket protocol by hand.
type rawPlayer struct {
	*websocket.Conn
	game *game
}

func (g *game) rawSocket() rawPlayer {
	conn, _, err := websocket.Dial(g.ctx, "ws://"+g.address+"/ws", nil)
	if err != nil {
		g.t.Fatal(err)
	}
	g.t.Cleanup(func() { _ = conn.CloseNow() })
	conn.SetReadLimit(-1)
	return rawPlayer{conn, g}
}

func (g *game) rawPlayer(key string) rawPlayer {
	p := g.rawSocket()
	p.say(`{"subscribe": {"token": %q, "encoding": "ENCODING_COMPACT"}}`, g.admit(key, testgame.JoinData{}).GetToken())
	if r := must(p.hear()); r.GetWelcome() == nil {
		g.t.Fatalf("got {%v}, want a welcome", r)
	}
	return p
}

// say ignores failure, which the next hear shows.
func (p rawPlayer) say(format string, args ...any) {
	_ = p.Write(p.game.ctx, websocket.MessageText, fmt.Appendf(nil, format, args...))
}

// hear returns the next message that is not a frame.
func (p rawPlayer) hear() (*throngv1.PlayResponse, error) {
	for {
		kind, data, err := p.Read(p.game.ctx)
		if err != nil {
			return nil, err
		}
		if r := new(throngv1.PlayResponse); kind == websocket.MessageText {
			return r, protojson.Unmarshal(data, r)
		}
	}
}

func TestBadInputsNeverReachTheLog(t *testing.T) {
	g := startGame(t)
	p := g.rawPlayer("ann")
	packed := func(b []byte) string {
		return fmt.Sprintf(`"name": "move", "packed": %q`, base64.StdEncoding.EncodeToString(b))
	}
	for i, bad := range [][2]string{
		{`"name": "move", "value": {"dx": "NaN"}`, "dx"},
		{`"name": "move", "value": {"dy": "-Infinity"}`, "dy"},
		{packed(binary.LittleEndian.AppendUint64(nil, math.Float64bits(math.NaN()))), "dx"},
		{packed(make([]byte, 17)), "too long"},
		{`"name": "move", "value": {"dz": 1}`, "dz"},
		{`"name": "move", "value": "north"`, "move"},
		{`"name": "score", "value": {"points": -1}`, "points"},
		{`"name": "mvoe"`, `"move"`},
		{`"name": "award"`, "award"},
	} {
		p.say(`{"command": {"input": {"sequence": %d, %s}}}`, i+1, bad[0])
		got := must(p.hear()).GetRefusal()
		if got.GetCode() != "invalid_argument" || got.GetSequence() != uint64(i+1) || !strings.Contains(got.GetMessage(), bad[1]) {
			t.Errorf("%s gives {%v}", bad[0], got)
		}
	}
	if n := g.server.Stats().PlayerInputs; n > 0 {
		t.Errorf("%d inputs were logged", n)
	}
	for _, selection := range []string{`{"box": {"minX": "NaN"}}`, `{"box": {"minX": 2, "maxX": 1}}`, `{"circle": {"radius": "Infinity"}}`, `{"follow": {}}`, `{"bands": [{}]}`} {
		p.say(`{"command": {"select": %s}}`, selection)
		if must(p.hear()).GetRefusal().GetCode() != "invalid_argument" {
			t.Errorf("the selection %s was not refused", selection)
		}
	}
	p.say(`{"command": {"ping": true}}`)
	if !must(p.hear()).GetPong() {
		t.Error("the stream did not outlast the refusals")
	}
}

func TestMalformedOversizedAndFloodingMessagesAreRefused(t *testing.T) {
	g := startGame(t)
	for _, first := range []string{`{`, `{"command": {"leave": true}}`, strings.Repeat(`[`, 10_000)} {
		p := g.rawSocket()
		p.say("%s", first)
		if must(p.hear()).GetClosed().GetCode() != "invalid_argument" {
			t.Errorf("%.30s was not refused", first)
		}
	}

	large := g.rawPlayer("large")
	large.say(`{"command": {"input": {"name": %q}}}`, strings.Repeat("x", 300<<10))
	// The node stops reading, so the close may be cut short by a reset.
	if r, err := large.hear(); err == nil && r.GetClosed() == nil || g.ctx.Err() != nil {
		t.Errorf("an oversized message gives {%v} and %v", r, err)
	}
	if status := g.post("WorldService/Submit", g.token(auth.Backend), `{"name": "`+strings.Repeat("x", 300<<10)+`"}`); status != http.StatusTooManyRequests {
		t.Errorf("an oversized request gives status %d", status)
	}

	flood, firstTick := g.rawPlayer("flood"), g.node.Status().GetTick()
	go func() {
		var err error
		for sequence := 1; err == nil; sequence++ {
			err = flood.Write(g.ctx, websocket.MessageText, fmt.Appendf(nil, `{"command": {"input": {"sequence": %d, "name": "move"}}}`, sequence))
		}
	}()
	r, err := flood.hear()
	for err == nil && r.GetRefusal().GetCode() == "resource_exhausted" {
		r, err = flood.hear()
	}
	if err == nil && r.GetClosed().GetCode() != "resource_exhausted" || g.ctx.Err() != nil {
		t.Errorf("a flood gives {%v} and %v", r, err)
	}
	rules := must(g.node.World(g.ctx)).Schema().Sessions
	logged, ticks := g.server.Stats().PlayerInputs, g.node.Status().GetTick()-firstTick
	if logged > (ticks+2)*uint64(rules.InputsPerTick)+uint64(rules.InputBuffer) {
		t.Errorf("%d inputs were logged in %d ticks", logged, ticks)
	}
}
