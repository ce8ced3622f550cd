package replication_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/auth"
	"github.com/throng-sim/throng/internal/cli/operator"
	"github.com/throng-sim/throng/internal/testing/testenv"
	"github.com/throng-sim/throng/internal/testing/testgame"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/client"
)

func moveCommand(sequence uint64) *throngv1.Command {
	return &throngv1.Command{Kind: &throngv1.Command_Input{Input: &throngv1.PlayerAction{Sequence: sequence, Name: "move"}}}
}

func stepsOf(f *throngv1.Frame, entity uint64) float64 {
	for _, e := range f.GetUpdate() {
		if e.GetId() == entity {
			return e.GetFragments()["walk"].GetStructValue().GetFields()["steps"].GetNumberValue()
		}
	}
	return 0
}

func TestPlayerSubscribesAndSteersInEveryProtocol(t *testing.T) {
	g := startGame(t)
	for name, protocol := range map[string]connect.ClientOption{"grpc": connect.WithGRPC(), "grpc-web": connect.WithGRPCWeb(), "json": connect.WithProtoJSON()} {
		admitted := g.admit(name, testgame.JoinData{})
		world := g.http2(admitted.GetToken(), protocol)
		stream := must(world.Subscribe(g.ctx, connect.NewRequest(new(throngv1.SubscribeRequest))))
		if !stream.Receive() || stream.Msg().GetWelcome().GetEntity() != admitted.GetEntity() {
			t.Fatalf("%s: got {%v} and %v", name, stream.Msg(), stream.Err())
		}
		must(world.Steer(g.ctx, connect.NewRequest(&throngv1.SteerRequest{Subscription: stream.Msg().GetWelcome().GetSubscription(), Command: moveCommand(1)})))
		for stream.Receive() {
			if stream.Msg().GetFrame().GetApplied() > 0 {
				break
			}
		}
		if f := stream.Msg().GetFrame(); !f.GetFull() && stepsOf(f, admitted.GetEntity()) != 1 || stream.Err() != nil {
			t.Errorf("%s: got {%v} and %v", name, f, stream.Err())
		}
		stream.Close()
	}
}

func TestBackendPlaysForAPlayerOnOneGRPCStream(t *testing.T) {
	g := startGame(t)
	admitted := g.admit("ann", testgame.JoinData{})
	stream := g.http2(g.token(auth.Backend), connect.WithGRPC()).Play(g.ctx)
	send := func(r *throngv1.PlayRequest) {
		if err := stream.Send(r); err != nil {
			t.Fatal(err)
		}
	}
	send(&throngv1.PlayRequest{Kind: &throngv1.PlayRequest_Subscribe{Subscribe: &throngv1.SubscribeRequest{
		Player: &throngv1.PlayerSession{Key: "ann", Session: admitted.GetSession()},
	}}})
	for _, c := range []*throngv1.Command{moveCommand(1), moveCommand(1), moveCommand(2), {Kind: &throngv1.Command_Leave{Leave: true}}} {
		send(&throngv1.PlayRequest{Kind: &throngv1.PlayRequest_Command{Command: c}})
	}
	var applied uint64
	refusals := 0
	r, err := stream.Receive()
	for ; err == nil; r, err = stream.Receive() {
		applied = max(applied, r.GetFrame().GetApplied())
		if r.GetRefusal() != nil {
			refusals++
		}
	}
	if connect.CodeOf(err) != connect.CodeAborted || !strings.Contains(err.Error(), "left") || applied != 2 || refusals != 1 {
		t.Errorf("it ends with %v after %d inputs and %d refusals", err, applied, refusals)
	}
}

func tool(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		testenv.Missing(t, "needs "+name+" on PATH")
	}
	return path
}

func TestGrpcurlSubscribesWithNoThrongCode(t *testing.T) {
	grpcurl := tool(t, "grpcurl")
	g := startGame(t)
	cmd := exec.CommandContext(g.ctx, grpcurl, "-plaintext", "-H", "Authorization: Bearer "+g.token(auth.Backend),
		"-d", `{"selection": {"fragments": ["position"]}}`, g.address, "throng.v1.WorldService/Subscribe")
	cmd.Stderr = os.Stderr
	output := json.NewDecoder(must(cmd.StdoutPipe()))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer cmd.Wait()         //nolint:errcheck // it is killed
	defer cmd.Process.Kill() //nolint:errcheck // it may have ended
	var messages [3]struct{ Frame watched }
	for i := range messages {
		if err := output.Decode(&messages[i]); err != nil {
			t.Fatal(err)
		}
	}
	messages[1].Frame.wantMovement(t, messages[2].Frame)
}

// watched is a frame as JSON, from grpcurl or the coordinator.
type watched struct {
	Tick          json.Number
	Enter, Update []struct {
		ID        string
		Fragments map[string]map[string]float64
	}
}

func (first watched) wantMovement(t *testing.T, second watched) {
	t.Helper()
	if len(first.Enter) != 200 || len(second.Update) != 200 || must(second.Tick.Int64()) <= must(first.Tick.Int64()) {
		t.Fatalf("tick %s has %d entering, and tick %s has %d updates", first.Tick, len(first.Enter), second.Tick, len(second.Update))
	}
	if a, b := first.Enter[0], second.Update[0]; a.ID != b.ID || len(a.Fragments) != 1 || a.Fragments["position"]["x"] == b.Fragments["position"]["x"] {
		t.Errorf("got %v, then %v", a, b)
	}
}

func (g *game) coordinator(args ...string) (stdout, stderr string, code int) {
	var out, log bytes.Buffer
	code = operator.Run(g.ctx, append([]string{"--addr", g.address, "--token", g.token(auth.Backend)}, args...), &out, &log)
	return out.String(), log.String(), code
}

func TestWatchPrintsALineAFrame(t *testing.T) {
	g := startGame(t)
	out, log, code := g.coordinator("--json", "watch", "--frames", "2", "--fragments", "position", "--box", "0,0,400,400")
	lines := strings.Split(strings.TrimSpace(out), "\n")
	if code != 0 || len(lines) != 2 || !strings.Contains(lines[0], `"update":[],"leave":[]`) || !strings.Contains(lines[0], `"events":[]`) {
		t.Fatalf("exit code %d, with %.300s and %s", code, out, log)
	}
	var frames [2]watched
	for i := range frames {
		if err := json.Unmarshal([]byte(lines[i]), &frames[i]); err != nil {
			t.Fatal(err)
		}
	}
	frames[0].wantMovement(t, frames[1])
	if out, _, _ := g.coordinator("watch", "--frames", "1"); !strings.Contains(out, "200 entities; 200 entered") {
		t.Errorf("for people it prints %q", out)
	}
	if _, log, code := g.coordinator("watch", "--fragments", "positionn"); code == 0 || !strings.Contains(log, `did you mean "position"?`) {
		t.Errorf("a mistyped fragment gives exit code %d and %q", code, log)
	}
}

func TestBotsPlayAndReport(t *testing.T) {
	g := startGame(t)
	out, log, code := g.coordinator("--json", "bots", "5", "--duration", "2s", "--input", "move")
	var report struct {
		Bots, Lost int
		Applied    int                        `json:"inputs_applied"`
		Kilobits   float64                    `json:"kbit_per_second"`
		Latency    struct{ P50, P99 float64 } `json:"latency_ticks"`
	}
	if err := json.Unmarshal([]byte(out), &report); err != nil || code != 0 {
		t.Fatalf("exit code %d, with %s and %s", code, out, log)
	}
	if report.Bots != 5 || report.Lost > 0 || report.Applied == 0 || report.Kilobits == 0 || report.Latency.P50 <= 0 || report.Latency.P99 < report.Latency.P50 {
		t.Errorf("the report is %s", out)
	}
	g.until("the bots have left", func() bool { return must(g.node.Report(g.ctx)).Entities == 200 })
}

// runNode runs Node.js in the JavaScript client's folder.
func runNode(t *testing.T, env []string, args ...string) {
	t.Helper()
	node := tool(t, "node")
	if version := string(must(exec.Command(node, "--version").Output())); must(strconv.Atoi(strings.Split(version[1:], ".")[0])) < 22 {
		args = append([]string{"--experimental-websocket"}, args...)
	}
	cmd := exec.CommandContext(t.Context(), node, args...)
	cmd.Dir, cmd.Env = "js", append(os.Environ(), env...)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

func needPackages(t *testing.T) {
	t.Helper()
	if _, err := os.Stat(filepath.Join(testenv.Root(t), "node_modules", "playwright-core")); err != nil {
		testenv.Missing(t, `needs "npm ci" at the root of the repository`)
	}
}

func TestJavaScriptDecodesGoldenFrames(t *testing.T) {
	t.Parallel()
	runNode(t, nil, "test/mirror.test.js")
}

func TestJavaScriptKeepsToGeneratedTypes(t *testing.T) {
	t.Parallel()
	runNode(t, nil, "test/generated.test.js")
}

func TestJavaScriptPlaysInChromium(t *testing.T) {
	chromium := tool(t, "chromium")
	needPackages(t)
	g := startGame(t)
	runNode(t, []string{"THRONG_ADDR=" + g.address, "THRONG_TOKEN=" + g.token(auth.Backend), "CHROMIUM=" + chromium}, "test/run-browser.js")
}

func TestALargeFrameComesInPartsIfAskedTo(t *testing.T) {
	const entities = 4000
	g := startGame(t, fmt.Sprint("params.entities=", entities))
	if seen := g.dial(client.Options{Token: g.token(auth.Backend)}); seen.next().Size < 32<<10 || seen.Mirror().Len() != entities {
		t.Errorf("the Go client sees %d entities", seen.Mirror().Len())
	}
	for _, parts := range []bool{false, true} {
		stream := must(g.backend.Subscribe(g.ctx, connect.NewRequest(&throngv1.SubscribeRequest{Parts: parts})))
		messages, entered := 0, 0
		for more := true; more && stream.Receive(); {
			if f := stream.Msg().GetFrame(); f != nil {
				if f.GetFull() != (messages == 0) || parts && proto.Size(f) > 128<<10 {
					t.Errorf("message %d has %d bytes, and full is %v", messages, proto.Size(f), f.GetFull())
				}
				messages, entered, more = messages+1, entered+len(f.GetEnter()), f.GetMore()
			}
		}
		stream.Close()
		if entered != entities || (messages > 1) != parts {
			t.Errorf("with parts=%v, %d entities came in %d messages", parts, entered, messages)
		}
	}
}
