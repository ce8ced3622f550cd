package replication_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/throng-sim/throng/internal/auth"
	"github.com/throng-sim/throng/internal/testing/harness"
	"github.com/throng-sim/throng/internal/testing/testgame"
	"github.com/throng-sim/throng/replication/client"
)

const roundTrip = 150 * time.Millisecond

// walking predicts the test game's "move", or its twin "dash".
func walking(input string) client.Prediction[[3]float64, testgame.Move] {
	return client.Prediction[[3]float64, testgame.Move]{
		Input:    input,
		Read:     (*client.Entity).Position,
		Step:     func(at [3]float64, m testgame.Move) [3]float64 { return [3]float64{at[0] + m.DX, at[1] + m.DY} },
		Position: func(at [3]float64) [3]float64 { return at },
		Snap:     20,
	}
}

// joinFromAfar returns a player at X = 390, ten units from a border that is also the seam of the world.
func (g *game) joinFromAfar(refresh func(context.Context) (string, error)) (viewer, *harness.Link) {
	link := harness.NewLink(g.t, g.address, roundTrip)
	token := g.admit("ann", testgame.JoinData{X: 390, Y: 50}).GetToken()
	ann := g.dial(client.Options{Addresses: []string{link.Address}, Token: token, Refresh: refresh})
	ann.next()
	return ann, link
}

func TestOwnMovementShowsAtOnceAndIsNeverCorrected(t *testing.T) {
	for _, event := range []string{"a reconnection", "a new session", "a new schema"} {
		t.Run(event, func(t *testing.T) {
			g := startGame(t, "params.entities=0", "params.dash=true")
			var refresh func(context.Context) (string, error)
			if event == "a new session" {
				refresh = func(context.Context) (string, error) { return g.admit("ann", testgame.JoinData{}).GetToken(), nil }
			}
			ann, link := g.joinFromAfar(refresh)
			p := must(client.Predict(ann.Client, walking("move")))

			const moves = 40
			sent, connections, ahead := 0, 0, 0
			ann.until(func(f *client.Frame) bool {
				if f.Full {
					connections++
				}
				if sent < moves {
					must(p.Send(testgame.Move{DX: 0.5}))
					sent++
					if sent == moves/2 && event == "a new schema" {
						g.coordinator("--token", g.token(auth.Operator), "scenario", "apply", "--set", "params.dash=false")
					} else if sent == moves/2 {
						link.Cut()
					}
				}
				if at, _ := p.Drawn(time.Now()); at != [3]float64{math.Mod(390+0.5*float64(sent), 400), 50} {
					t.Fatalf("after %d moves, of which %d are applied, she is drawn at %v", sent, f.Applied, at)
				}
				ahead = max(ahead, ann.Pending())
				return f.Applied == moves && connections > 0
			})
			if at, _ := ann.Mirror().Entity(ann.Entity()).Position(); at[0] != 10 || p.Corrections() > 0 || ahead < 2 {
				t.Errorf("she is at %v after %d corrections, and was at most %d moves ahead", at, p.Corrections(), ahead)
			}
		})
	}
}

func TestAShoveIsSmoothedAndALeapIsNot(t *testing.T) {
	ann, _ := startGame(t, "params.entities=0").joinFromAfar(nil)
	p := must(client.Predict(ann.Client, walking("move")))
	now := time.Now()
	drawnAfter := func(wait time.Duration, want float64) {
		t.Helper()
		now = now.Add(wait)
		if at, _ := p.Drawn(now); math.Abs(at[0]-want) > 1e-9 {
			t.Errorf("she is drawn at %v, want X = %v", at, want)
		}
	}

	// The predictor knows nothing of a move that is sent past it. This one goes over the seam.
	shove := must(ann.Send("move", testgame.Move{DX: 16}))
	must(p.Send(testgame.Move{DX: 1}))
	drawnAfter(0, 391)
	ann.untilApplied(shove)
	if state, _ := p.State(); state[0] != 7 || p.Corrections() != 1 {
		t.Errorf("the state is %v after %d corrections", state, p.Corrections())
	}
	drawnAfter(0, 391)
	drawnAfter(25*time.Millisecond, 395)
	drawnAfter(50*time.Millisecond, 3)
	drawnAfter(25*time.Millisecond, 7)

	ann.untilApplied(must(ann.Send("move", testgame.Move{DX: 50})))
	drawnAfter(0, 57)
	if p.Corrections() != 2 {
		t.Errorf("there were %d corrections", p.Corrections())
	}
}

func TestARefusedInputIsUndone(t *testing.T) {
	g := startGame(t, "params.entities=0", "params.dash=true")
	ann, _ := g.joinFromAfar(nil)
	wallets := must(client.FragmentOf[testgame.Wallet](ann.Mirror(), "wallet"))
	coins := must(client.Predict(ann.Client, client.Prediction[testgame.Wallet, testgame.Score]{
		Input: "score",
		Read:  wallets.Get,
		Step: func(w testgame.Wallet, s testgame.Score) testgame.Wallet {
			return testgame.Wallet{Coins: w.Coins + s.Points}
		},
		Position: func(w testgame.Wallet) [3]float64 { return [3]float64{float64(w.Coins)} },
	}))
	unlucky := must(coins.Send(testgame.Score{Points: 13}))
	must(coins.Send(testgame.Score{Points: 2}))
	if w, _ := coins.State(); w.Coins != 15 {
		t.Errorf("she expects %v", w)
	}
	ann.untilApplied(unlucky)
	if w, _ := coins.State(); w.Coins != 2 || coins.Corrections() != 1 {
		t.Errorf("after the handler's refusal she expects %v, with %d corrections", w, coins.Corrections())
	}

	// No frame's Applied ever covers this one: the client refuses it, since the new schema lacks it.
	dash := must(client.Predict(ann.Client, walking("dash")))
	if _, stderr, code := g.coordinator("--token", g.token(auth.Operator), "scenario", "apply", "--set", "params.dash=false"); code != 0 {
		t.Fatal(stderr)
	}
	lost, err := dash.Send(testgame.Move{DX: 5})
	if err == nil { // Otherwise the new schema has come already.
		ann.until(func(f *client.Frame) bool {
			return slices.ContainsFunc(f.Refused, func(e *client.Error) bool { return e.Sequence == lost })
		})
	}
	if at, _ := dash.State(); at[0] != 390 {
		t.Errorf("after the client's refusal she expects %v", at)
	}
}

func TestAPredictorNamesItsMisuse(t *testing.T) {
	g := startGame(t, "params.entities=0")
	ann := g.join("ann", testgame.JoinData{X: 10})
	stepless, negative := walking("move"), walking("move")
	stepless.Step, negative.Snap = nil, -1
	for want, rules := range map[string]client.Prediction[[3]float64, testgame.Move]{`named "fly"`: walking("fly"), "needs Read, Step": stepless, "not -1": negative} {
		if _, err := client.Predict(ann.Client, rules); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}

	p := must(client.Predict(ann.Client, walking("move")))
	if _, err := p.SendAt(testgame.Move{DX: 1}, math.NaN()); err == nil {
		t.Error("NaN was taken for a tick")
	}
	must(p.Send(testgame.Move{DX: 1}))
	if _, known := p.State(); known {
		t.Error("there is a state before the first frame")
	}
	ann.next()
	ann.Close()
	if _, err := p.Send(testgame.Move{DX: 1}); !errors.Is(err, client.ErrClosed) {
		t.Errorf("after Close, Send gives %v", err)
	}
	if at, _ := p.State(); at[0] != 11 || p.Corrections() > 0 {
		t.Errorf("the one move that was sent has led to %v, with %d corrections", at, p.Corrections())
	}
}

func TestJavaScriptPredicts(t *testing.T) {
	g := startGame(t, "params.entities=0", "params.dash=true")
	link := harness.NewLink(t, g.address, roundTrip)
	runNode(t, []string{"THRONG_ADDR=" + g.address, "THRONG_FAR=" + link.Address, "THRONG_TOKEN=" + g.token(auth.Operator)}, "test/predictor.test.js")
}
