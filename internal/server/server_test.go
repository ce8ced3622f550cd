package server_test

import (
	"crypto/x509"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	reflection "google.golang.org/grpc/reflection/grpc_reflection_v1"

	"github.com/throng-sim/throng/internal/auth"
	"github.com/throng-sim/throng/internal/server"
	"github.com/throng-sim/throng/internal/testing/nodetest"
	"github.com/throng-sim/throng/internal/testing/testgame"
	pb "github.com/throng-sim/throng/proto/throng/v1"
)

const getStatus = "POST /throng.v1.OperatorService/GetStatus"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type answer struct {
	status int
	header http.Header
	body   string
}

// send makes a request such as "GET /path", with headers in pairs.
func send(n *nodetest.Node, route, body string, headers ...string) answer {
	method, path, _ := strings.Cut(route, " ")
	request := must(http.NewRequest(method, "http://"+n.Addr+path, strings.NewReader(body)))
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host, request.Close = request.Header.Get("Host"), true
	response := must(http.DefaultClient.Do(request))
	defer response.Body.Close()
	return answer{response.StatusCode, response.Header, string(must(io.ReadAll(response.Body)))}
}

func TestOnlyOperatorsCallOperatorMethods(t *testing.T) {
	secret := nodetest.SecretFile(t)
	n := nodetest.Start(t, testgame.New(), "--secret-file", secret).Await("running", "--secret-file", secret)
	operator := nodetest.Token(t, secret, "operator")
	expired := must(auth.New(must(auth.ReadSecret(secret))).Sign(auth.Claims{Role: auth.Operator, Expires: time.Now().Add(-time.Minute)}))
	routes := []string{"GET /debug/pprof/", "GET /debug/pprof/heap"}
	methods := pb.File_throng_v1_operator_proto.Services().Get(0).Methods()
	for i := range methods.Len() {
		routes = append(routes, "POST /throng.v1.OperatorService/"+string(methods.Get(i).Name()))
	}
	for token, want := range map[string]int{
		"":                                   401,
		expired:                              401,
		operator[:len(operator)-4] + "AAAA":  401,
		nodetest.Token(t, secret, "player"):  403,
		nodetest.Token(t, secret, "backend"): 403,
		nodetest.Token(t, nodetest.SecretFile(t), "operator"): 401,
	} {
		for _, route := range routes {
			if got := send(n, route, "{}", "Authorization", "Bearer "+token); got.status != want {
				t.Errorf("%s with %q: got %d, want %d", route, token, got.status, want)
			}
		}
	}
	for _, route := range []string{getStatus, "GET /debug/pprof/", "POST /throng.v1.WorldService/Describe"} {
		if with, without := send(n, route, "{}", "Authorization", "Bearer "+operator), send(n, route, "{}"); with.status != 200 || without.status != 401 {
			t.Errorf("%s: got %d with a token and %d without", route, with.status, without.status)
		}
	}
	for _, route := range []string{"GET /", "GET /client/index.js", "GET /healthz", "GET /metrics", "POST /grpc.health.v1.Health/Check"} {
		if got := send(n, route, "{}"); got.status != 200 {
			t.Errorf("%s needs no token, but got %+v", route, got)
		}
	}
	n.Do("status").Fails(t, "needs a token")
	n.Do("--token", expired, "status").Fails(t, "has expired")
	n.Do("--token", nodetest.Token(t, secret, "player"), "pause").Fails(t, "needs the role operator")

	// With a secret, a game on any page may call, but may not read what needs no token.
	const game = "https://game.example"
	preflight := send(n, "OPTIONS /throng.v1.WorldService/Describe", "", "Origin", game, "Access-Control-Request-Method", "POST")
	if preflight.header.Get("Access-Control-Allow-Origin") != game || !strings.Contains(preflight.header.Get("Access-Control-Allow-Headers"), "Authorization") {
		t.Errorf("preflight: got %+v", preflight)
	}
	if got := send(n, "GET /metrics", "", "Origin", game); got.header.Get("Access-Control-Allow-Origin") != "" {
		t.Error("a foreign page may read the metrics")
	}
}

func TestWebPagesCannotDriveANodeWithoutASecret(t *testing.T) {
	n := nodetest.Start(t, testgame.New(), "--allow-origin=HTTPS://Game.example:443/").Await("running")
	for _, headers := range [][]string{
		{"Origin", "https://other.example"},
		{"Origin", "null"},
		{"Origin", "http://127.0.0.1:1"},
		{"Host", "rebound.example"},
		{"Host", "localhost.rebound.example:7470"},
		{"Host", "rebound.example", "Origin", "http://rebound.example"},
	} {
		for _, route := range []string{"POST /throng.v1.OperatorService/Pause", "GET /ws", "GET /"} {
			if got := send(n, route, "{}", headers...); got.status != 403 {
				t.Errorf("%s with %v: got %+v", route, headers, got)
			}
		}
	}
	for _, headers := range [][]string{{}, {"Origin", "http://" + n.Addr}, {"Origin", "https://game.example"}, {"Host", "localhost:1"}, {"Host", "[::1]:1"}} {
		if got := send(n, getStatus, "{}", headers...); !strings.Contains(got.body, `"running"`) {
			t.Errorf("%v: got %+v", headers, got)
		}
	}
}

func TestBadRequestsAreRefused(t *testing.T) {
	n := nodetest.Start(t, testgame.New()).Await("running")
	for body, want := range map[string]string{
		`{`:              "invalid_argument",
		`{}`:             "needs one of",
		`{"signal": {}}`: "name an entity",
		`{"spawn": {"fragments": "{\"position\": {\"x\": \"NaN\"}}"}}`:              "invalid_argument",
		`{"idempotencyKey": "` + strings.Repeat("k", 200) + `"}`:                    "at most 128",
		`{"idempotencyKey": "` + strings.Repeat("k", server.MaxMessageBytes) + `"}`: "resource_exhausted",
	} {
		if got := send(n, "POST /throng.v1.OperatorService/Apply", body); !strings.Contains(got.body, want) {
			t.Errorf("%.80s: got %+v, want %q", body, got, want)
		}
	}
	for _, route := range []string{"GET /nothing", "GET /client/embed.go", "GET /..%2finspector.go", "POST /no.Service/Method"} {
		if got := send(n, route, ""); got.status != 404 {
			t.Errorf("%s: got %+v", route, got)
		}
	}
}

func TestPlainGRPCFindsTheServices(t *testing.T) {
	n := nodetest.Start(t, testgame.New(), "--paused").Await("paused")
	conn := must(grpc.NewClient(n.Addr, grpc.WithTransportCredentials(insecure.NewCredentials())))
	defer conn.Close()
	var reply pb.GetStatusResponse
	if err := conn.Invoke(t.Context(), "/throng.v1.OperatorService/GetStatus", &pb.GetStatusRequest{}, &reply); err != nil || reply.Status.State != "paused" {
		t.Errorf("got %v, %v", &reply, err)
	}
	stream := must(reflection.NewServerReflectionClient(conn).ServerReflectionInfo(t.Context()))
	if err := stream.Send(&reflection.ServerReflectionRequest{MessageRequest: &reflection.ServerReflectionRequest_ListServices{}}); err != nil {
		t.Fatal(err)
	}
	if services := must(stream.Recv()).String(); !strings.Contains(services, "OperatorService") || !strings.Contains(services, "WorldService") {
		t.Errorf("reflection lists %s", services)
	}
	nodetest.Until(t, "the node is ready", func() bool { return send(n, "GET /readyz", "").status == 200 })
}

func TestTLS(t *testing.T) {
	donor := httptest.NewTLSServer(nil) // for its certificate, which is valid for 127.0.0.1
	donor.Close()
	pair := donor.TLS.Certificates[0]
	file := func(kind string, der []byte) string {
		return nodetest.File(t, "pem", string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	cert, key := file("CERTIFICATE", pair.Certificate[0]), file("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(pair.PrivateKey)))
	n := nodetest.Start(t, testgame.New(), "--tls-cert", cert, "--tls-key", key).Await("running", "--tls-ca", cert)
	n.Do("--tls-ca", cert, "--json", "watch", "--frames=1").Prints(t, `"enter"`)
	nodetest.Coordinator(t, "--addr", "https://"+n.Addr, "status").Fails(t, "cannot connect securely")
	n.Do("--timeout=1s", "status").Fails(t, "wants https://")
	n.Do("--tls-ca", cert, "--tls-name", "example.com", "status").Prints(t, "running")
	n.Do("--tls-ca", cert, "--tls-name", "other.test", "status").Fails(t, "cannot connect securely")

	// In a pod, the coordinator has the node's environment. The certificate does not name localhost.
	t.Setenv("THRONG_TLS_CERT", cert)
	local := strings.Replace(n.Addr, "127.0.0.1", "localhost", 1)
	nodetest.Coordinator(t, "--addr", local, "status").Prints(t, "running")
	nodetest.Coordinator(t, "--addr", local, "--json", "watch", "--frames=1").Prints(t, `"enter"`)
	n.Do("--tls-cert", file("CERTIFICATE", []byte("another")), "status").Fails(t, "the node does not serve")
}

func TestMetricsMatchTheManualAndTheAlerts(t *testing.T) {
	n := nodetest.Start(t, testgame.New(), "--paused", "--data-dir", t.TempDir(), "--archive", t.TempDir(), "--set=world.shards=[1,1]").Await("paused")
	n.Do("step", "12").Prints(t, "12")
	n.Do("checkpoint").Prints(t, "12")
	scraped := send(n, "GET /metrics", "").body
	for _, sample := range []string{"throng_tick 12", `throng_entities{shard="0"} 200`, `throng_state{state="paused"} 1`, "throng_nodes_alive 1"} {
		if !strings.Contains(scraped, "\n"+sample+"\n") {
			t.Errorf("no sample %s", sample)
		}
	}
	manual := string(must(os.ReadFile("../../docs/metrics.md")))
	for _, name := range regexp.MustCompile(`throng_\w+`).FindAllString(manual+string(must(os.ReadFile("../../k8s/alerts.yaml"))), -1) {
		// A lone node has no links.
		if !regexp.MustCompile(`\n`+name+`[ {]`).MatchString(scraped) && !strings.HasPrefix(name, "throng_link_") {
			t.Errorf("%s is documented or alerted on, but not exported", name)
		}
	}
	for _, match := range regexp.MustCompile(`# TYPE (throng_\w+)`).FindAllStringSubmatch(scraped, -1) {
		if !strings.Contains(manual, "`"+match[1]) {
			t.Errorf("docs/metrics.md lacks %s", match[1])
		}
	}
}
