package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

const (
	maxName    = 32
	maxRecords = 10_000
	loginTime  = 30 * time.Second
)

func routes(w *world, s *store) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /login", func(out http.ResponseWriter, r *http.Request) {
		var request struct{ Name string }
		err := json.NewDecoder(http.MaxBytesReader(out, r.Body, 1<<10)).Decode(&request)
		if err != nil || request.Name == "" || len(request.Name) > maxName {
			http.Error(out, fmt.Sprintf(`send {"name": NAME}, with a name of 1 to %d bytes`, maxName), http.StatusBadRequest)
			return
		}
		ticket, err := login(r.Context(), w, s, request.Name)
		answer(out, ticket, err)
	})
	mux.HandleFunc("GET /records", func(out http.ResponseWriter, r *http.Request) {
		records, err := s.latest(r.Context(), maxRecords)
		answer(out, records, err)
	})
	return mux
}

// ticket is what a player's client connects with.
type ticket struct {
	Addresses []string `json:"addresses"`
	Token     string   `json:"token"`
}

func login(ctx context.Context, w *world, s *store, name string) (ticket, error) {
	ctx, cancel := context.WithTimeout(ctx, loginTime)
	defer cancel()
	logins, err := s.countLogin(ctx, name)
	if err != nil {
		return ticket{}, err
	}
	// The join hook gets the data. The idempotency key lets call repeat the request without starting two sessions.
	admitted, err := call(ctx, w, node.Admit, &throngv1.AdmitRequest{
		Key: name, Data: fmt.Appendf(nil, `{"logins": %d}`, logins), IdempotencyKey: rand.Text(),
	})
	return ticket{w.addresses, admitted.GetToken()}, err
}

func answer(out http.ResponseWriter, value any, err error) {
	if err != nil {
		slog.Error("a request failed", "error", err)
		http.Error(out, err.Error(), http.StatusBadGateway)
		return
	}
	out.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(out).Encode(value) // it fails only if the caller has gone
}
