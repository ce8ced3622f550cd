package shard

import (
	"encoding/binary"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/step/signalqueue"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// tray holds a shard's outgoing mail of one round. Its buffers are reused from tick to tick.
type tray struct {
	from int
	// need is asked before the mail grows.
	need func(bytes int)
	// pages finds the mail for a shard. They are made on demand, since most shards write to few others.
	pages []*[trayPage]envelope
	// filled lists the mail that has something in it.
	filled []*throngv1.ShardMail
}

const trayPage = 16

// envelopeBytes is about the most that a first mail to a shard takes.
const envelopeBytes = 1 << 10

type envelope struct {
	mail   *throngv1.ShardMail
	filled bool
}

// to returns the mail for a shard.
func (t *tray) to(shard int) *throngv1.ShardMail {
	if page := shard / trayPage; page < len(t.pages) && t.pages[page] != nil {
		if e := &t.pages[page][shard%trayPage]; e.filled {
			return e.mail
		}
	}
	return t.open(shard)
}

func (t *tray) open(shard int) *throngv1.ShardMail {
	page := shard / trayPage
	t.pages = append(t.pages, make([]*[trayPage]envelope, max(0, page+1-len(t.pages)))...)
	if t.pages[page] == nil {
		t.pages[page] = new([trayPage]envelope)
	}
	e := &t.pages[page][shard%trayPage]
	if e.mail == nil {
		t.need(envelopeBytes)
		e.mail = &throngv1.ShardMail{From: uint32(t.from), To: uint32(shard)}
	}
	e.filled, t.filled = true, append(t.filled, e.mail)
	return e.mail
}

// empty prepares the tray for another tick.
func (t *tray) empty(from int) {
	for _, m := range t.filled {
		m.Handoffs, m.Ghosts, m.News = signalqueue.Recycle(m.Handoffs), signalqueue.Recycle(m.Ghosts), signalqueue.Recycle(m.News)
		m.Cancels, m.Signals, m.Spawns = signalqueue.Recycle(m.Cancels), signalqueue.Recycle(m.Signals), nil
		t.pages[m.To/trayPage][m.To%trayPage].filled = false
	}
	t.from, t.filled = from, t.filled[:0]
}

// Each piece of news is an entity and its new shard, or died.
const newsSize, died = 10, 0xFFFF

var le = binary.LittleEndian

// tell informs an entity's birth shard of where it is now.
func (t *tray) tell(e ecs.Entity, shard int) {
	mail := t.to(e.Shard())
	mail.News = le.AppendUint16(le.AppendUint64(mail.News, uint64(e)), uint16(shard))
}

// forward adds a letter to the mail for a shard.
func (t *tray) forward(l signalqueue.Letter, shard int) {
	mail := t.to(shard)
	t.reserve(mail.Signals, len(l))
	mail.Signals = append(mail.Signals, l...)
}

// reserve comes before appending to a buffer that a large margin or much mail can grow past the node's memory.
func (t *tray) reserve(buffer []byte, more int) {
	if len(buffer)+more > cap(buffer) {
		t.need(2 * (len(buffer) + more))
	}
}
