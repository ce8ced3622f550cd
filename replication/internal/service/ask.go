package service

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/auth"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/step/signalqueue"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/gateway"
)

const (
	outboxTopic  = "replication/outbox"
	sessionTopic = "replication/session"
	unsavedTopic = "replication/unsaved"
	densityTopic = "replication/density"

	maxDensitySide = 512
)

// Topics returns the functions with which every node must answer contract.Node.Ask.
func (s *Service) Topics() map[string]func(contract.Boundary, []byte) []byte {
	return map[string]func(contract.Boundary, []byte) []byte{
		outboxTopic: answerOutbox, sessionTopic: answerSession, densityTopic: answerDensity,
		unsavedTopic: s.answerUnsaved,
	}
}

// marshal is for messages without strings from outside, which cannot fail.
func marshal(m proto.Message) []byte {
	data, err := proto.Marshal(m)
	if err != nil {
		panic(err)
	}
	return data
}

func answerSession(b contract.Boundary, key []byte) (answer []byte) {
	var once sync.Once
	b.Visit(func(v contract.View) {
		for _, p := range v.Players() {
			if p.Key == string(key) {
				once.Do(func() { answer = marshal(&throngv1.FeedPlayer{Entity: p.Entity, Session: p.Session}) })
			}
		}
	})
	return answer
}

// Density counts entities on a grid.
func (s *Service) Density(ctx context.Context, req *connect.Request[throngv1.DensityRequest]) (*connect.Response[throngv1.DensityResponse], error) {
	w, err := s.enter(ctx, auth.Backend)
	if err != nil {
		return nil, err
	}
	question := &throngv1.DensityRequest{Box: req.Msg.GetBox(), Columns: req.Msg.GetColumns(), Rows: req.Msg.GetRows()}
	room, err := w.Catalog.RoomNamed(req.Msg.GetRoom())
	if err != nil {
		return nil, invalid("%w", err)
	}
	if room != (contract.Room{}) {
		question.Room = signalqueue.Key{High: room[0], Low: room[1]}.String()
	}
	if size := w.Catalog.Client.Size; question.Box == nil {
		question.Box = &throngv1.Box{MaxX: size[0], MaxY: size[1]}
	}
	if _, err := gateway.NewBox(question.Box); err != nil {
		return nil, invalid("%w", err)
	}
	if min(question.Columns, question.Rows) < 1 || max(question.Columns, question.Rows) > maxDensitySide {
		return nil, invalid("a grid has from 1 to %d columns and rows, not %d by %d", maxDensitySide, question.Columns, question.Rows)
	}
	tick, answers, err := s.node.Ask(ctx, densityTopic, marshal(question))
	if err != nil {
		return nil, classify(err)
	}
	out := &throngv1.DensityResponse{Tick: tick, Counts: make([]uint32, question.Columns*question.Rows)}
	for _, answer := range answers {
		part := new(throngv1.DensityResponse)
		if proto.Unmarshal(answer, part) != nil || len(part.Counts) > len(out.Counts) {
			return nil, connect.NewError(connect.CodeInternal, errors.New("a node gave a malformed count"))
		}
		for cell, n := range part.Counts {
			out.Counts[cell] += n
			out.Total += uint64(n)
		}
	}
	return connect.NewResponse(out), nil
}

func answerDensity(b contract.Boundary, question []byte) []byte {
	req := new(throngv1.DensityRequest)
	if proto.Unmarshal(question, req) != nil {
		return nil
	}
	box, err := gateway.NewBox(req.GetBox())
	columns, rows := int(req.GetColumns()), int(req.GetRows())
	if err != nil || min(columns, rows) < 1 || max(columns, rows) > maxDensitySide {
		return nil
	}
	var room signalqueue.Key
	if req.GetRoom() != "" {
		room = signalqueue.ParseKey(req.GetRoom())
	}
	allRooms := req.GetRoom() == "" && b.Program.Scenario().World.Keyed
	counts := make([]uint32, columns*rows)
	b.Visit(func(v contract.View) {
		v.Chunks(func(c *contract.Chunk) {
			for row, p := range c.Positions {
				var in contract.Room
				if c.Rooms != nil {
					in = c.Rooms[row]
				}
				if box.Contains(p[0], p[1]) && (allRooms || in == contract.Room{room.High, room.Low}) {
					atomic.AddUint32(&counts[cell(p[1], box.MinY, box.MaxY, rows)*columns+cell(p[0], box.MinX, box.MaxX, columns)], 1)
				}
			}
		})
	})
	return marshal(&throngv1.DensityResponse{Counts: counts})
}

func cell(v, low, high float64, n int) int {
	if v >= high {
		return n - 1
	}
	return min(int((v-low)/(high-low)*float64(n)), n-1)
}
