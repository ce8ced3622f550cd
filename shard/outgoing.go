package shard

import (
	"encoding/binary"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/step/signalqueue"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// outgoing holds a shard's outgoing mail of one round. Its buffers are reused from tick to tick.
type outgoing struct {
	from int
	// need is asked before the mail grows.
	need func(bytes int)
	// export is handoffs as a value, which is made once because that allocates.
	export func(shard, size int) *[]byte
	// pages finds the mail for a shard. They are made on demand, since most shards write to few others.
	pages []*[pageShards]envelope
	// filled lists the mail that has something in it.
	filled []*throngv1.ShardMail
}

const pageShards = 16

// envelopeBytes is about the most that a first mail to a shard takes.
const envelopeBytes = 1 << 10

type envelope struct {
	mail   *throngv1.ShardMail
	filled bool
}

// to returns the mail for a shard.
func (o *outgoing) to(shard int) *throngv1.ShardMail {
	if page := shard / pageShards; page < len(o.pages) && o.pages[page] != nil {
		if e := &o.pages[page][shard%pageShards]; e.filled {
			return e.mail
		}
	}
	return o.open(shard)
}

func (o *outgoing) open(shard int) *throngv1.ShardMail {
	page := shard / pageShards
	o.pages = append(o.pages, make([]*[pageShards]envelope, max(0, page+1-len(o.pages)))...)
	if o.pages[page] == nil {
		o.pages[page] = new([pageShards]envelope)
	}
	e := &o.pages[page][shard%pageShards]
	if e.mail == nil {
		o.need(envelopeBytes)
		e.mail = &throngv1.ShardMail{From: uint32(o.from), To: uint32(shard)}
	}
	e.filled, o.filled = true, append(o.filled, e.mail)
	return e.mail
}

// empty prepares for another tick.
func (o *outgoing) empty() {
	for _, m := range o.filled {
		m.Handoffs, m.Ghosts, m.News = signalqueue.Recycle(m.Handoffs), signalqueue.Recycle(m.Ghosts), signalqueue.Recycle(m.News)
		m.Cancels, m.Signals, m.Spawns, m.Inheritance, m.Past = signalqueue.Recycle(m.Cancels), signalqueue.Recycle(m.Signals), nil, nil, nil
		o.pages[m.To/pageShards][m.To%pageShards].filled = false
	}
	o.filled = o.filled[:0]
}

// A directory update, in ShardMail.News, is an entity and its new shard, or died.
const updateSize, died = 10, 0xFFFF

var le = binary.LittleEndian

// updateDirectory informs an entity's birth shard of where it is now.
func (o *outgoing) updateDirectory(e ecs.Entity, shard int) {
	mail := o.to(e.Shard())
	mail.News = le.AppendUint16(le.AppendUint64(mail.News, uint64(e)), uint16(shard))
}

// handoffs returns the handoffs in the mail for a shard, to which about so many bytes will be added.
func (o *outgoing) handoffs(shard, size int) *[]byte {
	mail := o.to(shard)
	o.reserve(mail.Handoffs, size)
	return &mail.Handoffs
}

// forward adds a letter to the mail for a shard.
func (o *outgoing) forward(l signalqueue.Letter, shard int) {
	mail := o.to(shard)
	o.reserve(mail.Signals, len(l))
	mail.Signals = signalqueue.Append(mail.Signals, l)
}

// reserve comes before appending to a buffer that a large margin or much mail can grow past the node's memory.
func (o *outgoing) reserve(buffer []byte, more int) {
	if len(buffer)+more > cap(buffer) {
		o.need(2 * (len(buffer) + more))
	}
}
