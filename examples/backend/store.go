package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"

	_ "modernc.org/sqlite" // SQLite without cgo

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

const schema = `
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
CREATE TABLE IF NOT EXISTS players (name TEXT PRIMARY KEY, logins INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS records (id INTEGER PRIMARY KEY, tick INTEGER NOT NULL, name TEXT NOT NULL, payload TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS records_by_player ON records (payload ->> 'player');
CREATE TABLE IF NOT EXISTS outbox_cursor (
	id INTEGER PRIMARY KEY CHECK (id = 1), history INTEGER, tick INTEGER, shard INTEGER, sequence INTEGER
);`

type store struct{ db *sql.DB }

func openStore(ctx context.Context, path string) (*store, error) {
	db, err := sql.Open("sqlite", path)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1) // SQLite has one writer
	if _, err := db.ExecContext(ctx, schema); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &store{db}, nil
}

// cursor returns that of the last record saved, or nil.
func (s *store) cursor(ctx context.Context) (*throngv1.OutboxCursor, error) {
	c := new(throngv1.OutboxCursor)
	err := s.db.QueryRowContext(ctx, `SELECT history, tick, shard, sequence FROM outbox_cursor`).Scan(&c.History, &c.Tick, &c.Shard, &c.Sequence)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return c, err
}

// save stores records, and the cursor of the last, in one transaction.
func (s *store) save(ctx context.Context, records []*throngv1.OutboxRecord) error {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it fails after a commit, and only then
	for _, r := range records {
		payload, err := json.Marshal(r.GetPayload().AsInterface())
		if err != nil {
			return err
		}
		const insert = `INSERT INTO records (tick, name, payload) VALUES (?, ?, ?)`
		if _, err := tx.ExecContext(ctx, insert, r.GetCursor().GetTick(), r.GetName(), string(payload)); err != nil {
			return err
		}
	}
	c := records[len(records)-1].GetCursor()
	if _, err := tx.ExecContext(ctx, `REPLACE INTO outbox_cursor VALUES (1, ?, ?, ?, ?)`, c.GetHistory(), c.GetTick(), c.GetShard(), c.GetSequence()); err != nil {
		return err
	}
	return tx.Commit()
}

// countLogin returns how often a player has logged in, this time included.
func (s *store) countLogin(ctx context.Context, name string) (logins int, err error) {
	const upsert = `INSERT INTO players VALUES (?, 1) ON CONFLICT (name) DO UPDATE SET logins = logins + 1 RETURNING logins`
	err = s.db.QueryRowContext(ctx, upsert, name).Scan(&logins)
	return logins, err
}

// lastRecordOf returns the payload of the last record whose field "player" has a name, or null.
func (s *store) lastRecordOf(ctx context.Context, name string) (payload string, err error) {
	const query = `SELECT coalesce((SELECT payload FROM records WHERE payload ->> 'player' = ? ORDER BY id DESC LIMIT 1), 'null')`
	err = s.db.QueryRowContext(ctx, query, name).Scan(&payload)
	return payload, err
}

type record struct {
	Tick    uint64          `json:"tick"`
	Name    string          `json:"name"`
	Payload json.RawMessage `json:"payload"`
}

// latest returns the last records, newest first.
func (s *store) latest(ctx context.Context, limit int) ([]record, error) {
	rows, err := s.db.QueryContext(ctx, `SELECT tick, name, payload FROM records ORDER BY id DESC LIMIT ?`, limit)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	records := []record{}
	for rows.Next() {
		var r record
		if err := rows.Scan(&r.Tick, &r.Name, (*[]byte)(&r.Payload)); err != nil {
			return nil, err
		}
		records = append(records, r)
	}
	return records, rows.Err()
}
