package auth

import (
	"bytes"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var (
	ours   = must(NewSecret([]byte("0123456789abcdef-ours")))
	theirs = must(NewSecret([]byte("0123456789abcdef-theirs")))
)

func TestSecretFiles(t *testing.T) {
	read := func(content string) (*Secret, error) {
		path := filepath.Join(t.TempDir(), "secret")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return ReadSecret(path)
	}
	const clean = "0123456789abcdef-ours"
	inUTF16 := "\xff\xfe" + strings.Join(strings.Split(clean+"\r\n", ""), "\x00") + "\x00"
	for _, content := range []string{clean, clean + "\n", "\ufeff# production\r\n  " + clean + " \r\n\r\n", inUTF16} {
		if secret, err := read(content); err != nil || !bytes.Equal(secret.GossipKey(), ours.GossipKey()) {
			t.Errorf("%q is another secret: %v", content, err)
		}
	}
	if _, err := read(strings.Repeat("#\xff\x80 ", 4)); err != nil {
		t.Errorf("random bytes: %v", err)
	}
	for _, content := range []string{"", "short\n", "# only a long comment here\n"} {
		if _, err := read(content); err == nil || !strings.Contains(err.Error(), "at least 16") {
			t.Errorf("%q: got %v", content, err)
		}
	}
	if shown := fmt.Sprintf("%+v %#v", ours, *ours); strings.Contains(shown, "ours") {
		t.Errorf("printing shows the secret: %s", shown)
	}
}

func TestTokens(t *testing.T) {
	authority := New(ours)
	want := Claims{Role: Player, Key: "zoë", Session: 1<<64 - 1, Expires: time.Now().Add(time.Hour).Truncate(time.Second)}
	token := must(authority.Sign(want))
	if got, err := authority.Verify(token); err != nil || got != want {
		t.Fatalf("got %+v, %v", got, err)
	}
	parts, encoding := strings.Split(token, "."), base64.RawURLEncoding
	promoted := encoding.EncodeToString(bytes.Replace(must(encoding.DecodeString(parts[1])), []byte("player"), []byte("operator"), 1))
	for name, c := range map[string]struct {
		token string
		want  error
	}{
		"missing":        {"", ErrNoToken},
		"expired":        {must(authority.Sign(Claims{Role: Operator, Expires: time.Now().Add(-time.Second)})), ErrExpiredToken},
		"altered":        {parts[0] + "." + promoted + "." + parts[2], ErrInvalidToken},
		"unsigned":       {encoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + promoted + ".", ErrInvalidToken},
		"another secret": {must(New(theirs).Sign(want)), ErrInvalidToken},
		"no secret":      {must(New(nil).Sign(want)), ErrInvalidToken},
		"huge":           {strings.Repeat("a", MaxTokenBytes+1), ErrInvalidToken},
	} {
		if _, err := authority.Verify(c.token); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
	if _, err := authority.Sign(Claims{Role: Operator}); err == nil {
		t.Error("signed a token that never expires")
	}
	if got, err := New(nil).Verify(""); err != nil || got.Role != Operator {
		t.Errorf("without a secret: got %+v, %v", got, err)
	}
}

func TestRestrict(t *testing.T) {
	authority := New(ours)
	handler := authority.Restrict(Backend, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	for role, want := range map[Role]int{"": 401, Player: 403, Backend: 200, Operator: 200} {
		request, response := httptest.NewRequest("GET", "/", nil), httptest.NewRecorder()
		if role != "" {
			request.Header.Set("Authorization", "bearer "+must(authority.Sign(Claims{Role: role, Expires: time.Now().Add(time.Hour)})))
		}
		handler.ServeHTTP(response, request)
		if response.Code != want {
			t.Errorf("role %q: got %d, want %d", role, response.Code, want)
		}
	}
}

func TestClusterTLSNeedsTheSecretAtBothEnds(t *testing.T) {
	connects := func(serverTLS, clientTLS *tls.Config) bool {
		server := httptest.NewUnstartedServer(http.NotFoundHandler())
		server.TLS, server.Config.ErrorLog = serverTLS, log.New(io.Discard, "", 0)
		server.StartTLS()
		defer server.Close()
		response, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: clientTLS}}).Get(server.URL)
		if err == nil {
			response.Body.Close()
		}
		return err == nil
	}
	if !connects(must(ours.ClusterTLS()), must(ours.ClusterTLS())) {
		t.Error("two nodes with one secret cannot connect")
	}
	trusting := must(theirs.ClusterTLS())
	trusting.RootCAs = must(ours.ClusterTLS()).RootCAs
	if connects(must(ours.ClusterTLS()), trusting) {
		t.Error("a client with another secret was let in")
	}
	welcoming := must(theirs.ClusterTLS())
	welcoming.ClientAuth = tls.NoClientCert
	if connects(welcoming, must(ours.ClusterTLS())) {
		t.Error("a server with another secret was trusted")
	}
}
