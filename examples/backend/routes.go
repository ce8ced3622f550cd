package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"connectrpc.com/connect"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

const (
	maxName    = 32
	maxRecords = 10_000
	loginTime  = 30 * time.Second
	retryPause = 100 * time.Millisecond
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
	for {
		token, err := admit(ctx, w, s, name, logins)
		// It is aborted while the outbox has a record of this player that the database lacks.
		if connect.CodeOf(err) != connect.CodeAborted {
			return ticket{w.addresses, token}, err
		}
		select {
		case <-time.After(retryPause):
		case <-ctx.Done():
			return ticket{}, err
		}
	}
}

// admit gives the join hook the player's last record, such as the save that the leave hook has put.
func admit(ctx context.Context, w *world, s *store, name string, logins int) (token string, err error) {
	w.admitting.RLock()
	defer w.admitting.RUnlock()
	// The cursor is read first, so the record is at least as new as it says.
	cursor, err := s.cursor(ctx)
	if err != nil {
		return "", err
	}
	last, err := s.lastRecordOf(ctx, name)
	if err != nil {
		return "", err
	}
	admitted, err := w.Admit(ctx, connect.NewRequest(&throngv1.AdmitRequest{
		Key: name, Data: fmt.Appendf(nil, `{"logins": %d, "last": %s}`, logins, last), OutboxCursor: cmp.Or(cursor, new(throngv1.OutboxCursor)),
	}))
	if err != nil {
		return "", err
	}
	return admitted.Msg.GetToken(), nil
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
