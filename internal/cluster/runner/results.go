package runner

import (
	"encoding/binary"
	"errors"

	"google.golang.org/protobuf/proto"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// A node remembers the results of this many ticks that had inputs, up to this many results.
const (
	rememberedTicks   = 1 << 14
	rememberedResults = 1 << 16
)

// Results keeps what the inputs of recent ticks returned, and drops the oldest tick first. They are
// not in the log, but a repeated input must get the result of the first, through whichever node it comes.
type Results struct {
	byTick map[uint64][]*throngv1.InputResult
	ticks  []uint64 // in the order in which they were added
	count  int
}

// Of returns the results of a tick, in the order of its inputs.
func (rs *Results) Of(tick uint64) (results []*throngv1.InputResult, known bool) {
	results, known = rs.byTick[tick]
	return results, known
}

// Remember keeps the results of a tick, in place of any from an earlier run of it.
func (rs *Results) Remember(tick uint64, results []*throngv1.InputResult) {
	if rs.byTick == nil {
		rs.byTick = map[uint64][]*throngv1.InputResult{}
	}
	old, known := rs.byTick[tick]
	if !known {
		rs.ticks = append(rs.ticks, tick)
	}
	rs.byTick[tick] = results
	rs.count += len(results) - len(old)
	for len(rs.ticks) > rememberedTicks || rs.count > rememberedResults && rs.ticks[0] != tick {
		rs.count -= len(rs.byTick[rs.ticks[0]])
		delete(rs.byTick, rs.ticks[0])
		rs.ticks = rs.ticks[1:]
	}
}

func (rs *Results) answer(question []byte) ([]byte, error) {
	if len(question) != 8 {
		return nil, errors.New("the question names no tick")
	}
	return proto.Marshal(&throngv1.TickResults{Results: rs.byTick[binary.LittleEndian.Uint64(question)]})
}
