package server

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"
)

func TestOnlyAReaderThatStopsIsCutOff(t *testing.T) {
	t.Parallel()
	const patience = 50 * time.Millisecond
	for name, http2 := range map[string]bool{"HTTP/1.1": false, "HTTP/2": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			failed := make(chan error, 1)
			routes := http.NewServeMux()
			routes.Handle("/endless", limitStalls(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				var err error
				for block := make([]byte, 64<<10); err == nil; {
					_, err = w.Write(block)
				}
				failed <- err
			}), patience))
			// The time between two writes does not count, as when a backup waits for its checkpoint.
			routes.Handle("/slow", limitStalls(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				_, _ = io.WriteString(w, "first, ")
				w.(http.Flusher).Flush()
				time.Sleep(30 * patience)
				_, _ = io.WriteString(w, "second")
			}), 20*patience))
			server := httptest.NewUnstartedServer(routes)
			server.EnableHTTP2 = http2
			if http2 {
				server.StartTLS()
			} else {
				server.Start() // Closing a stalled TLS connection takes five seconds.
			}
			defer server.Close()

			response, err := server.Client().Get(server.URL + "/slow")
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			if text, err := io.ReadAll(response.Body); string(text) != "first, second" || err != nil {
				t.Errorf("a slow response arrives as %q, %v", text, err)
			}
			if response, err := server.Client().Get(server.URL + "/endless"); err == nil { // The cut may come before the header.
				defer response.Body.Close()
			}
			select {
			case err := <-failed:
				if !http2 && !errors.Is(err, os.ErrDeadlineExceeded) {
					t.Errorf("the write has failed with %v", err)
				}
			case <-time.After(time.Minute):
				t.Error("the response still waits for its reader")
			}
		})
	}
}
