// Package liblog sends the messages of the cluster's libraries, and a simulation's, to zerolog.
//
// Those of libraries all come out at debug level. What the libraries call warnings and errors is routine
// in a cluster where nodes come and go, and the node reports what it means in its own words.
package liblog

import (
	"context"
	"fmt"
	"io"
	"log"
	"log/slog"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/rs/zerolog"
)

// Standard returns a logger for memberlist.
func Standard(l zerolog.Logger, library string) *log.Logger {
	return log.New(lineWriter{l, library}, "", 0)
}

type lineWriter struct {
	log     zerolog.Logger
	library string
}

func (w lineWriter) Write(p []byte) (int, error) {
	w.log.Debug().Str("library", w.library).Msg(strings.TrimSpace(string(p)))
	return len(p), nil
}

// Hashicorp returns a logger for Raft.
func Hashicorp(l zerolog.Logger, library string) hclog.Logger {
	logger := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	logger.RegisterSink(&sink{l, library})
	return logger
}

type sink struct {
	log     zerolog.Logger
	library string
}

func (s *sink) Accept(_ string, level hclog.Level, message string, args ...any) {
	event := s.log.Debug()
	if level <= hclog.Trace || !event.Enabled() {
		return
	}
	for i := 0; i+1 < len(args); i += 2 {
		event = event.Str(fmt.Sprint(args[i]), fmt.Sprint(args[i+1]))
	}
	event.Str("library", s.library).Msg(message)
}

// Slog returns a logger for Proto.Actor.
func Slog(l zerolog.Logger, library string) *slog.Logger {
	return slog.New(handler{zerolog.NewSlogHandler(l), true}).With("library", library)
}

// Simulation returns the logger of a simulation's own code, whose messages keep their levels.
func Simulation(l zerolog.Logger) *slog.Logger {
	return slog.New(handler{zerolog.NewSlogHandler(l), false})
}

type handler struct {
	slog.Handler
	debug bool
}

func (h handler) level(given slog.Level) slog.Level {
	if h.debug {
		return slog.LevelDebug
	}
	return given
}

func (h handler) Enabled(ctx context.Context, level slog.Level) bool {
	return h.Handler.Enabled(ctx, h.level(level))
}

func (h handler) Handle(ctx context.Context, r slog.Record) error {
	r.Level, r.Time = h.level(r.Level), time.Time{} // The node's logger writes the time.
	return h.Handler.Handle(ctx, r)
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.Handler.WithAttrs(attrs), h.debug}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.Handler.WithGroup(name), h.debug}
}
