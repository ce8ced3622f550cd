package server_test

import (
	"encoding/base64"
	"io"
	"net/http"
	"strings"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/internal/testing/nodetest"
	"github.com/throng-sim/throng/internal/testing/testgame"
	pb "github.com/throng-sim/throng/proto/throng/v1"
)

func post(t *testing.T, n *nodetest.Node, method, kind, token, body string) *http.Response {
	request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+n.Addr+"/"+method, strings.NewReader(body)))
	request.Header.Set("Content-Type", kind)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response := must(http.DefaultClient.Do(request))
	t.Cleanup(func() { response.Body.Close() })
	return response
}

func postJSON(t *testing.T, n *nodetest.Node, method, token, body string) string {
	return string(must(io.ReadAll(post(t, n, "throng.v1."+method, "application/json", token, body).Body)))
}

// envelope frames a short message of a stream.
func envelope(message string) string {
	return "\x00\x00\x00\x00" + string([]byte{byte(len(message))}) + message
}

func TestEveryMethodRefusesUnknownJSONFields(t *testing.T) {
	n := nodetest.Start(t, testgame.New()).Await("running")
	const body = `{"IdempotencyKey": "a"}`
	for _, file := range []protoreflect.FileDescriptor{pb.File_throng_v1_world_proto, pb.File_throng_v1_operator_proto} {
		service := file.Services().Get(0)
		for i := range service.Methods().Len() {
			method := service.Methods().Get(i)
			if method.IsStreamingClient() {
				continue // it needs HTTP/2, and has the same codecs
			}
			for _, charset := range []string{"", "; charset=utf-8"} {
				kind, text := "application/json", body
				if method.IsStreamingServer() {
					kind, text = "application/connect+json", envelope(body)
				}
				got := string(must(io.ReadAll(post(t, n, string(service.FullName())+"/"+string(method.Name()), kind+charset, "", text).Body)))
				if !strings.Contains(got, "invalid_argument") || !strings.Contains(got, "IdempotencyKey") {
					t.Errorf("%s%s gives %.200s", method.Name(), charset, got)
				}
			}
		}
	}
	for message, status := range map[string]int{"%7B%7D": 200, "%7B%22x%22:1%7D": 400} {
		if got := send(n, "GET /throng.v1.WorldService/Describe?encoding=json&message="+message, ""); got.status != status {
			t.Errorf("a GET with %s gives %+v", message, got)
		}
	}
}

func TestAnIntegerIsExactOrRefused(t *testing.T) {
	type pay struct {
		Amount int64
		To     [2]uint64
		Share  float64
	}
	sim := throng.NewSimulation("bank")
	throng.Record[pay](sim, "paid")
	throng.Input(sim, "pay", func(call *throng.Call[pay]) error {
		throng.OutboxOf[pay](call.Context).Put(call.Context, call.Value)
		return nil
	})
	n := nodetest.Start(t, sim).Await("running")
	for fields, want := range map[string]string{
		`"payload": {"amount": 1}`:               `payload`,
		`"value": {"amount": 9007199254740993}`:  "value.amount: a number beyond",
		`"value": {"amount": -9007199254740993}`: "value.amount: a number beyond",
		`"value": {"to": [1, 1e19]}`:             "value.to[1]: a number beyond",
		`"value": {"amount": "9007199254740993", "to": [9007199254740991, 0], "share": 1e30}`: `"tick"`,
	} {
		if got := postJSON(t, n, "WorldService/Submit", "", `{"name": "pay", `+fields+`}`); !strings.Contains(got, want) {
			t.Errorf("%s gives %s, want %s", fields, got, want)
		}
	}
	got := postJSON(t, n, "WorldService/ReadOutbox", "", `{}`)
	if strings.Count(got, `"paid"`) != 1 || !strings.Contains(got, `"9007199254740993"`) || !strings.Contains(got, `"9007199254740991"`) {
		t.Errorf("the outbox has %s", got)
	}
}

func TestGRPCWebTextCallsAndStreams(t *testing.T) {
	n := nodetest.Start(t, testgame.New(), "--paused").Await("paused")
	for method, want := range map[string]string{"Describe": "grpc-status: 0", "Subscribe": "wanderer"} {
		response := post(t, n, "throng.v1.WorldService/"+method, "application/grpc-web-text", "", base64.StdEncoding.EncodeToString([]byte(envelope(""))))
		if kind := response.Header.Get("Content-Type"); !strings.HasPrefix(kind, "application/grpc-web-text") {
			t.Fatalf("%s gives %s as %s", method, response.Status, kind)
		}
		// Padding may come after any message, so each group is decoded by itself.
		var decoded strings.Builder
		for group := make([]byte, 4); !strings.Contains(decoded.String(), want); {
			must(io.ReadFull(response.Body, group))
			decoded.Write(must(base64.StdEncoding.DecodeString(string(group))))
		}
	}
}

func TestABoundTokenIsForOneWorld(t *testing.T) {
	secret := nodetest.SecretFile(t)
	start := func() *nodetest.Node {
		return nodetest.Start(t, testgame.New(), "--secret-file", secret).Await("running", "--secret-file", secret)
	}
	home, other := start(), start()
	var status struct {
		ID string `json:"cluster_id"`
	}
	home.Do("--secret-file", secret, "--json", "status").Decode(t, &status)
	var made struct{ Token string }
	nodetest.Coordinator(t, "--json", "token", "--secret-file", secret, "--role", "operator", "--world", status.ID).Decode(t, &made)
	home.Do("--token", made.Token, "status").Prints(t, "World +"+status.ID)
	other.Do("--token", made.Token, "status").Fails(t, "the token is for another world")
	other.Do("--token", nodetest.Token(t, secret, "operator"), "status").Prints(t, "running")

	player := strings.Split(postJSON(t, home, "WorldService/Admit", made.Token, `{"key": "ann"}`), `"`)
	for n, want := range map[*nodetest.Node]string{home: `"schema"`, other: `"aborted"`} {
		if got := postJSON(t, n, "WorldService/Describe", player[len(player)-2], `{}`); !strings.Contains(got, want) {
			t.Errorf("a player's token gives %.100s, want %s", got, want)
		}
	}
}
