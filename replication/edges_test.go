package replication_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/throng-sim/throng/internal/auth"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/testing/testgame"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/client"
)

func (g *game) tryAdmit(request *throngv1.AdmitRequest) (*throngv1.AdmitResponse, error) {
	response, err := g.backend.Admit(g.ctx, connect.NewRequest(request))
	if err != nil {
		return nil, err
	}
	return response.Msg, nil
}

func TestInputsCountOnceWhileThePlayerIsAdmittedAgain(t *testing.T) {
	g := startGame(t)
	tokens := 0
	ann := g.dial(client.Options{Refresh: func(context.Context) (string, error) {
		admitted, err := g.tryAdmit(&throngv1.AdmitRequest{Key: "ann", TokenSeconds: 1})
		tokens++
		return admitted.GetToken(), err
	}})
	ann.walk(200, testgame.Move{DX: 1}, func(*client.Frame) {})
	ann.leave()
	if tokens < 2 {
		t.Errorf("it took %d tokens", tokens)
	}
}

func TestAnInputOfUnknownFateIsReportedAndNotRepeated(t *testing.T) {
	g := startGame(t)
	address, cut := g.proxy()
	ann := g.dial(client.Options{Addresses: []string{address}, Refresh: func(context.Context) (string, error) {
		must(g.tryAdmit(&throngv1.AdmitRequest{Key: "ann"})) // Its token, which the client never sees, tells of the session before.
		admitted, err := g.tryAdmit(&throngv1.AdmitRequest{Key: "ann"})
		return admitted.GetToken(), err
	}})
	ann.next()
	must(g.node.Pause(g.ctx))
	must(ann.Send("move", nil))
	g.until("the input is in the log", func() bool { return g.server.Stats().PlayerInputs == 1 })
	cut()
	g.until("the connection is gone", func() bool { return g.server.Stats().Subscribers == 0 })
	must(g.node.Resume(g.ctx, nil, nil))
	f := ann.until(func(f *client.Frame) bool { return len(f.Refused) > 0 })
	if f.Refused[0].Sequence != 1 || f.Refused[0].Code != "aborted" || ann.Pending() != 0 {
		t.Errorf("got %+v, with %d pending", f.Refused[0], ann.Pending())
	}
	ann.untilApplied(must(ann.Send("move", nil)))
	if got := ann.value(ann.Entity(), "walk"); got != `{"steps":2}` {
		t.Errorf("the state is %s", got)
	}
}

func TestOnlyAnOpenSessionIsRenewed(t *testing.T) {
	g := startGame(t)
	first := g.admit("ann", testgame.JoinData{})
	g.admit("ann", testgame.JoinData{})
	for _, key := range []string{"ann", "nobody"} {
		if _, err := g.tryAdmit(&throngv1.AdmitRequest{Key: key, RenewSession: first.GetSession()}); connect.CodeOf(err) != connect.CodeFailedPrecondition {
			t.Errorf("%s gives %v", key, err)
		}
	}
}

func TestAdmitRefusesDataThatLacksThePlayersLastRecord(t *testing.T) {
	g := startGame(t)
	ann := g.join("ann", testgame.JoinData{X: 350, Y: 350})
	ann.untilApplied(must(ann.Send("score", testgame.Score{Points: 5})))
	ann.leave()
	g.award(1, "")
	records := g.readOutbox(nil, 0)
	try := func(key string, stored *throngv1.OutboxCursor, want string) {
		t.Helper()
		_, err := g.tryAdmit(&throngv1.AdmitRequest{Key: key, OutboxCursor: stored})
		if want == "" && err != nil || want != "" && (connect.CodeOf(err) != connect.CodeAborted || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s at {%v} gives %v, want %q", key, stored, err, want)
		}
	}
	none := new(throngv1.OutboxCursor)
	try("ann", none, "a later record")
	try("an", none, "")
	try("ann", records[0].GetCursor(), "")
	try("ann", records[0].GetCursor(), "") // a second login resumes
	must(g.backend.AckOutbox(g.ctx, connect.NewRequest(&throngv1.AckOutboxRequest{Through: records[0].GetCursor()})))
	try("ann", none, "acknowledged")

	// The player who was there at the check is gone by the time of the join.
	must(g.backend.Kick(g.ctx, connect.NewRequest(&throngv1.KickRequest{Key: "ann"})))
	results := make(chan string, 1)
	join := &throngv1.Input{Kind: &throngv1.Input_Join{Join: &throngv1.JoinInput{Key: "ann", ResumeOnly: true}}}
	if err := g.node.Submit(contract.Submission{Input: join}, func(r contract.Receipt, _ error) { results <- r.Result.GetError() }); err != nil {
		t.Fatal(err)
	}
	if got := <-results; got != contract.ErrPlayerGone.Error() {
		t.Errorf("a join that may only resume gives %q", got)
	}
}

func TestTheReaderLearnsOfDroppedRecords(t *testing.T) {
	g := startGame(t, "limits.outbox_records=2", "world.shards=[1,1]")
	for points := range 5 {
		g.award(points, "")
	}
	if page := must(g.backend.ReadOutbox(g.ctx, connect.NewRequest(new(throngv1.ReadOutboxRequest)))).Msg; len(page.GetRecords()) != 2 || page.GetDropped() != 3 {
		t.Errorf("got {%v}", page)
	}
}

// lossyProxy passes each request on to the node, and answers 503 in place of its reply.
func (g *game) lossyProxy() string {
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse("http://" + g.address)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		proxy.ServeHTTP(httptest.NewRecorder(), r)
		w.WriteHeader(http.StatusServiceUnavailable)
		_, _ = io.WriteString(w, "<h1>no upstream</h1>")
	}))
	g.t.Cleanup(server.Close)
	return server.URL
}

// deadAddress returns an address that hangs up on every caller.
func (g *game) deadAddress() string {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	g.t.Cleanup(server.Close)
	return server.URL
}

func TestClusterBackendMovesOnAndActsOnce(t *testing.T) {
	g := startGame(t)
	backend := client.NewClusterBackend([]string{g.deadAddress(), g.lossyProxy(), g.address}, g.token(auth.Backend), nil)
	request := connect.NewRequest(&throngv1.SubmitRequest{Name: "award", Payload: &throngv1.SubmitRequest_Value{Value: structpb.NewNullValue()}})
	for want := 1; want <= 2; want++ {
		must(backend.Submit(g.ctx, request))
		if got := len(g.readOutbox(nil, 0)); got != want {
			t.Errorf("%d calls have put %d records", want, got)
		}
	}
	if _, err := backend.Submit(g.ctx, connect.NewRequest(&throngv1.SubmitRequest{Name: "none"})); connect.CodeOf(err) != connect.CodeInvalidArgument {
		t.Errorf("a wrong request gives %v", err)
	}
}

func TestAnUnreadableCommandIsRefusedAndPlayGoesOn(t *testing.T) {
	g := startGame(t)
	p := g.rawPlayer("ann")
	for i, bad := range [][2]string{{`"payload": {"dx": 1}`, "payload"}, {`"value": {"dx": "\ud83d"}`, "malformed"}} {
		p.say(`{"command": {"input": {"sequence": "%d", "name": "move", %s}}}`, i+1, bad[0])
		if got := must(p.hear()).GetRefusal(); got.GetSequence() != uint64(i+1) || !strings.Contains(got.GetMessage(), bad[1]) {
			t.Errorf("%s gives {%v}", bad[0], got)
		}
	}
	p.say(`{"command": {"select": {"radius": 3}}}`)
	if got := must(p.hear()).GetRefusal(); got.GetRevision() != 1 || !strings.Contains(got.GetMessage(), "radius") {
		t.Errorf("got {%v}", got)
	}

	bert := g.join("bert", testgame.JoinData{})
	bert.next()
	for _, key := range []string{"\xf0\x9f", strings.Repeat("x", 300<<10)} {
		bert.Select(client.Selection{Keys: []string{key}})
		if f := bert.until(func(f *client.Frame) bool { return f.Full || len(f.Refused) > 0 }); f.Full || f.Refused[0].Code != "invalid_argument" {
			t.Errorf("the key %.8q gives %+v", key, f)
		}
	}
}

func TestAPausedWorldKeepsItsStreamsAlive(t *testing.T) {
	g := startGame(t)
	token := g.admit("ann", testgame.JoinData{}).GetToken()
	must(g.node.Pause(g.ctx))
	done := make(chan error)
	// The player is not even welcomed while the world is paused.
	for _, token := range []string{g.token(auth.Backend), token} {
		go func() {
			stream := must(g.http2(token).Subscribe(g.ctx, connect.NewRequest(new(throngv1.SubscribeRequest))))
			defer stream.Close()
			for stream.Receive() {
				if stream.Msg().GetKeepAlive() {
					done <- nil
					return
				}
			}
			done <- fmt.Errorf("the stream ended: %w", stream.Err())
		}()
	}
	for range 2 {
		if err := <-done; err != nil {
			t.Error(err)
		}
	}
}

func TestJavaScriptAtTheEdges(t *testing.T) {
	g := startGame(t)
	runNode(t, []string{
		"THRONG_ADDR=" + g.address, "THRONG_TOKEN=" + g.token(auth.Backend), "DEAD_ADDR=" + g.deadAddress(), "LOSSY_ADDR=" + g.lossyProxy(),
	}, "test/edges.test.js")
}

func TestJavaScriptResendsItsInputsUnderANewSchema(t *testing.T) {
	g := startGame(t, "params.dash=true")
	runNode(t, []string{"THRONG_ADDR=" + g.address, "THRONG_TOKEN=" + g.token(auth.Operator)}, "test/schema.test.js")
}
