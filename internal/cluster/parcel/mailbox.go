// Package parcel carries numbered parcels between nodes over a network that loses,
// delays, doubles and reorders messages, and limits their size. It does no I/O.
//
// The receiver drives. A sender pushes only the first few parts of a parcel, and keeps it
// until it is known to have arrived. The receiver asks for the rest as parts come in, and
// asks again when nothing comes for longer than is usual on that link. So nothing piles up for
// a peer that is frozen or dead, and a slow link does not carry the same part twice.
package parcel

import (
	"bytes"
	"cmp"
	"maps"
	"time"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

const (
	// PartBytes is the data in one message. Only a parcel of over 512 MiB has larger parts.
	PartBytes = 64 << 10
	// MaxBytes is the most in one parcel.
	MaxBytes = maxParts * 512 << 10
	maxParts = 8192
	// windowBytes is how much of a parcel may be under way.
	windowBytes = 4 << 20
	// lifetime is how long an answer or a file is kept when nobody asks for it.
	lifetime = 30 * time.Second
)

// window is how many parts of a size may be under way. Both ends work it out, so the sender is free to choose the size.
func window(partBytes int) int { return max(1, windowBytes/max(partBytes, PartBytes)) }

// Kind says what a parcel holds.
type Kind uint32

// The kinds. Batches are in order, and are kept until their receiver is known to be past them.
// The others stand alone, and their arrival is acknowledged.
const (
	Batch Kind = iota
	Answer
	File
	Log
)

// pulled reports whether a parcel is made only when its receiver asks.
func (k Kind) pulled() bool { return k == File || k == Log }

// Key numbers a parcel between two nodes.
type Key struct {
	Kind              Kind
	Epoch, Tick, Step uint64
}

// Before orders the keys of batches.
func (k Key) Before(o Key) bool {
	return cmp.Or(cmp.Compare(k.Epoch, o.Epoch), cmp.Compare(k.Tick, o.Tick), cmp.Compare(k.Step, o.Step)) < 0
}

// Proto returns the key as it goes on the wire.
func (k Key) Proto() *throngv1.ParcelKey {
	return &throngv1.ParcelKey{Kind: uint32(k.Kind), Epoch: k.Epoch, Tick: k.Tick, Step: k.Step}
}

// KeyOf undoes [Key.Proto].
func KeyOf(k *throngv1.ParcelKey) Key {
	return Key{Kind(k.GetKind()), k.GetEpoch(), k.GetTick(), k.GetStep()}
}

// Counters tell how much a mailbox has carried.
type Counters struct {
	// Parcels counts those sent, and Resends the parts that were sent again.
	Parcels, Resends, BytesSent, BytesReceived uint64
}

// Mailbox is one node's end of all its parcels. It is not safe for concurrent use.
type Mailbox struct {
	Counters

	self     uint64
	now      func() time.Time
	send     func(to uint64, m *throngv1.ClusterMessage)
	position Key
	out      map[address]*outgoing
	in       map[address]*incoming
	paces    map[route]*pace
}

type address struct {
	peer uint64
	key  Key
}

// outgoing is a parcel that its receiver may still ask for.
type outgoing struct {
	data      []byte
	partBytes int
	sent      []time.Time // by part
	used      time.Time
}

// incoming is a parcel that has begun to arrive, or that Take is waiting for.
type incoming struct {
	parts [][]byte // nil until the first arrives
	have  int
	// moved is when a part last came or the wait began, and asked when parts were last asked for.
	moved, asked time.Time
	// tries counts the requests since a part last came. The next is for burst parts, which
	// doubles each time: a wait that was merely too short costs one part, and a real loss is soon made up.
	tries, burst int
	// window is zero until a part has come, and reach is one more than the highest part that has.
	window, reach int
	pace          *pace
}

// New returns the mailbox of the node self.
func New(self uint64, now func() time.Time, send func(to uint64, m *throngv1.ClusterMessage)) *Mailbox {
	return &Mailbox{self: self, now: now, send: send, out: map[address]*outgoing{}, in: map[address]*incoming{}, paces: map[route]*pace{}}
}

// Put sends a parcel of at most MaxBytes, to this node too. The data must never change.
func (m *Mailbox) Put(to uint64, key Key, data []byte) {
	now, at := m.now(), address{to, key}
	if to == m.self {
		m.in[at] = &incoming{parts: [][]byte{data}, have: 1, moved: now, pace: &pace{}}
		return
	}
	size := max(PartBytes, (len(data)+maxParts-1)/maxParts)
	o := &outgoing{data: data, partBytes: size, sent: make([]time.Time, max(1, (len(data)+size-1)/size)), used: now}
	m.out[at] = o
	m.Parcels++
	for i := range min(window(size), len(o.sent)) {
		m.sendPart(at, o, i, now)
	}
}

func (m *Mailbox) sendPart(at address, o *outgoing, i int, now time.Time) {
	data := o.data[i*o.partBytes : min(len(o.data), (i+1)*o.partBytes)]
	o.sent[i] = now
	m.BytesSent += uint64(len(data))
	part := &throngv1.ParcelPart{Key: at.key.Proto(), Index: uint32(i), Count: uint32(len(o.sent)), Data: data}
	m.send(at.peer, &throngv1.ClusterMessage{Kind: &throngv1.ClusterMessage_Part{Part: part}})
}

// Take returns a parcel, once, if all of it is here. Otherwise it asks for what is
// overdue, so it must be called again and again. A file or a part of the log is asked for at once.
func (m *Mailbox) Take(from uint64, key Key) (data []byte, ok bool) {
	now, at := m.now(), address{from, key}
	in := m.in[at]
	if in == nil {
		in = m.expect(at)
		if key.Kind.pulled() {
			m.want(at, in.missing())
		}
	}
	if in.have > 0 && in.have == len(in.parts) {
		delete(m.in, at)
		if key.Kind != Batch {
			m.want(at, nil)
		}
		if in.have == 1 {
			return in.parts[0], true
		}
		return bytes.Join(in.parts, nil), true
	}
	// A usual wait without a part shows that the queue is empty. Only the wait since the last request
	// grows with the tries, or else a trickle of other files would put the next one off for ever.
	if now.Sub(in.asked) >= in.pace.patience(key.Kind, in.tries) && now.Sub(in.progress(key.Kind, in.asked)) >= in.pace.patience(key.Kind, 0) {
		m.want(at, in.missing())
		in.asked = now
		in.tries++
		in.burst = max(1, min(2*in.burst, in.window))
	}
	return nil, false
}

func (m *Mailbox) expect(at address) *incoming {
	now, via := m.now(), route{at.peer, at.key.Kind}
	if m.paces[via] == nil {
		m.paces[via] = &pace{}
	}
	in := &incoming{moved: now, asked: now, burst: 1, pace: m.paces[via]}
	m.in[at] = in
	return in
}

// progress returns a time, or a later one at which the parcel's queue moved. Files are fetched
// several at a time and come one after another, so a part of any is progress for all.
func (in *incoming) progress(kind Kind, since time.Time) time.Time {
	if kind == File && in.pace.lastPart.After(since) {
		return in.pace.lastPart
	}
	return since
}

// missing lists the parts to ask for again. Any that a later one has overtaken is taken for lost.
func (in *incoming) missing() (parts []uint32) {
	if in.parts == nil {
		return []uint32{0}
	}
	for i := 0; i < len(in.parts) && len(parts) < in.window && (len(parts) < in.burst || i < in.reach); i++ {
		if in.parts[i] == nil {
			parts = append(parts, uint32(i))
		}
	}
	return parts
}

func (m *Mailbox) want(at address, parts []uint32) {
	if at.peer != m.self {
		m.send(at.peer, &throngv1.ClusterMessage{Kind: &throngv1.ClusterMessage_Want{Want: &throngv1.ParcelWant{Key: at.key.Proto(), Parts: parts}}})
	}
}

// Stalled is how long nothing has come of a parcel that Take is waiting for.
func (m *Mailbox) Stalled(from uint64, key Key) time.Duration {
	if in := m.in[address{from, key}]; in != nil {
		return m.now().Sub(in.progress(key.Kind, in.moved))
	}
	return 0
}

// ReceivePart takes a part from the network. It drops a batch from before this node's
// position, and holds one from after it, whatever its epoch.
func (m *Mailbox) ReceivePart(from uint64, p *throngv1.ParcelPart) {
	at := address{from, KeyOf(p.Key)}
	if at.key.Kind == Batch && at.key.Before(m.position) || p.Index >= p.Count || p.Count > maxParts {
		return
	}
	in := m.in[at]
	if in == nil {
		in = m.expect(at)
	}
	if in.parts == nil {
		in.parts = make([][]byte, p.Count)
	}
	if int(p.Count) != len(in.parts) || in.parts[p.Index] != nil {
		// The link is busy with a repeat, so asking again would only add more.
		in.asked, in.pace.lastPart = m.now(), m.now()
		return
	}
	in.parts[p.Index] = p.Data
	if p.Data == nil {
		in.parts[p.Index] = []byte{}
	}
	now := m.now()
	// The wait for the start of a batch or an answer is for the sender's work, and not for the link.
	// A part that comes out of order has waited for a repeat.
	if (in.have > 0 || at.key.Kind == File) && int(p.Index) == in.have && in.reach == in.have {
		in.pace.measure(now.Sub(in.progress(at.key.Kind, in.moved)))
	}
	in.have++
	in.moved, in.asked, in.pace.lastPart, in.tries = now, now, now, 0
	in.window, in.reach = window(len(p.Data)), max(in.reach, int(p.Index)+1)
	m.BytesReceived += uint64(len(p.Data))
	if next := p.Index + uint32(in.window); next < p.Count && in.parts[next] == nil {
		m.want(at, []uint32{next})
	}
}

// ReceiveWant sends the parts that a peer asks for. It returns false if there is no such parcel yet.
func (m *Mailbox) ReceiveWant(from uint64, w *throngv1.ParcelWant) bool {
	at := address{from, KeyOf(w.Key)}
	if len(w.Parts) == 0 {
		delete(m.out, at)
		return true
	}
	o := m.out[at]
	if o == nil {
		return false
	}
	o.used = m.now()
	for _, i := range w.Parts {
		// A node that wakes finds many wants for the same part, and one answer will do.
		if int(i) < len(o.sent) && o.used.Sub(o.sent[i]) >= Retry/2 {
			if !o.sent[i].IsZero() {
				m.Resends++
			}
			m.sendPart(at, o, int(i), o.used)
		}
	}
	return true
}

// Position is the batch that this node is at.
func (m *Mailbox) Position() Key { return m.position }

// Advance says that this node needs no batch before a key.
func (m *Mailbox) Advance(key Key) {
	m.position = key
	if len(m.in) > 0 {
		maps.DeleteFunc(m.in, func(at address, _ *incoming) bool { return at.key.Kind == Batch && at.key.Before(key) })
	}
}

// Reached says that a peer needs no batch before a key.
func (m *Mailbox) Reached(peer uint64, key Key) {
	maps.DeleteFunc(m.out, func(at address, _ *outgoing) bool {
		return at.peer == peer && at.key.Kind == Batch && at.key.Before(key)
	})
}

// AllReached says that no peer needs a batch before a key.
func (m *Mailbox) AllReached(key Key) {
	maps.DeleteFunc(m.out, func(at address, _ *outgoing) bool { return at.key.Kind == Batch && at.key.Before(key) })
}

// Sweep drops the batches of earlier epochs, and the answers and files that nobody has asked for lately.
func (m *Mailbox) Sweep() {
	now := m.now()
	maps.DeleteFunc(m.out, func(at address, o *outgoing) bool {
		if at.key.Kind == Batch {
			return at.key.Epoch < m.position.Epoch
		}
		return now.Sub(o.used) > lifetime
	})
	maps.DeleteFunc(m.in, func(at address, in *incoming) bool {
		return at.key.Kind != Batch && now.Sub(in.moved) > lifetime && now.Sub(in.progress(at.key.Kind, in.asked)) > lifetime
	})
	// A pace that a parcel still uses must stay, even if no part has come yet.
	used := map[*pace]bool{}
	for _, in := range m.in {
		used[in.pace] = true
	}
	maps.DeleteFunc(m.paces, func(_ route, p *pace) bool { return !used[p] && now.Sub(p.lastPart) > lifetime })
}

// Held counts the parcels that are kept, in both directions.
func (m *Mailbox) Held() int { return len(m.in) + len(m.out) }
