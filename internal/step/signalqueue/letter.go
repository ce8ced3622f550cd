package signalqueue

import (
	"encoding/binary"
	"errors"
	"iter"

	"github.com/throng-sim/throng/internal/base/prefetch"
)

// Letter is one signal as it is queued, sent and stored: a header and the packed payload.
// Letters lie end to end in byte slices, so moving them is copying memory.
//
//	 0  tick sent                  24  address: an entity, or a key's low half
//	 8  sequence within the tick   32  a key's high half, or 0
//	12  origin shard               40  while waiting, the timer's ID; then the entity that gets it
//	14  kind                       48  delay
//	16  sender                     52  payload size, then flags
//
// In a world with identities, the letter's rank follows the payload.
type Letter []byte

// HeaderSize is the size of a letter without its payload.
const HeaderSize = 56

// MaxPayload is the limit on the packed size of a signal's payload.
const MaxPayload = 1<<16 - 1

// The flags of a letter.
const (
	// Broadcast goes to every shard.
	Broadcast = 1 << iota
	// WantsReturn comes back to its sender if there is nobody to get it.
	WantsReturn
	// Returned has come back. It keeps its sender and address, and goes to the sender.
	Returned
	// ranked has a rank. The flag's value is the size of that, so that finding a letter's end takes no branch.
	ranked
)

// Header is what a sender says about a letter.
type Header struct {
	Kind, Flags uint16
	Delay       uint32
	From        uint64
	// To is a key, or an entity in Low with High 0.
	To    Key
	Timer uint64
	// Rank, unless zero, is that of a letter from outside any task. It is below 1<<63.
	Rank uint64
}

var le = binary.LittleEndian

// AppendHeader starts a letter. The caller appends size bytes of payload.
func AppendHeader(dst []byte, h *Header, size int) []byte {
	dst = append(dst, make([]byte, HeaderSize)...)
	l := dst[len(dst)-HeaderSize:][:HeaderSize]
	le.PutUint16(l[14:], h.Kind)
	le.PutUint64(l[16:], h.From)
	le.PutUint64(l[24:], h.To.Low)
	le.PutUint64(l[32:], h.To.High)
	le.PutUint64(l[40:], h.Timer)
	le.PutUint32(l[48:], h.Delay)
	le.PutUint16(l[52:], uint16(size))
	le.PutUint16(l[54:], h.Flags)
	return dst
}

// Sent returns the tick in which the letter was sent.
func (l Letter) Sent() uint64 { return le.Uint64(l) }

func (l Letter) sequence() uint32 { return le.Uint32(l[8:]) }
func (l Letter) origin() uint16   { return le.Uint16(l[12:]) }
func (l Letter) timer() uint64    { return le.Uint64(l[40:]) }

// Delay returns the number of ticks from the send to the delivery.
func (l Letter) Delay() uint32 { return le.Uint32(l[48:]) }

// Stamp returns what no other letter has: the tick, and the shard and sequence, of its sending.
func (l Letter) Stamp() [2]uint64 {
	return [2]uint64{l.Sent(), uint64(l.origin())<<32 | uint64(l.sequence())}
}

// Kind returns the signal's index in the catalog.
func (l Letter) Kind() int { return int(le.Uint16(l[14:])) }

// From returns the sender.
func (l Letter) From() uint64 { return le.Uint64(l[16:]) }

// Address returns what the sender gave as Header.To.
func (l Letter) Address() Key { return Key{le.Uint64(l[32:]), le.Uint64(l[24:])} }

// Target returns the entity that gets a due letter. It is 0 for a broadcast, and for a key that is not resolved.
func (l Letter) Target() uint64 { return le.Uint64(l[40:]) }

// SetTarget resolves a due letter.
func (l Letter) SetTarget(entity uint64) { le.PutUint64(l[40:], entity) }

// Has reports whether a flag is set.
func (l Letter) Has(flag uint16) bool { return le.Uint16(l[54:])&flag != 0 }

// Payload returns the packed payload.
func (l Letter) Payload() []byte { return l[HeaderSize : HeaderSize+int(le.Uint16(l[52:]))] }

// rank is zero for a letter that was sent while the world had no identities.
func (l Letter) rank() uint64 {
	if l.Has(ranked) {
		return le.Uint64(l[len(l)-ranked:])
	}
	return 0
}

// sizeOf returns the size of the letter at the start of a run.
func sizeOf(run []byte) int {
	sizeAndFlags := le.Uint32(run[52:])
	return HeaderSize + int(sizeAndFlags&MaxPayload+sizeAndFlags>>16&ranked)
}

func (l Letter) stamp(tick uint64, sequence uint32, origin uint16) {
	le.PutUint64(l, tick)
	le.PutUint32(l[8:], sequence)
	le.PutUint16(l[12:], origin)
}

// First returns the letter at the start of a run.
func First(run []byte) Letter { return run[:sizeOf(run)] }

// Letters iterates over a run of letters.
func Letters(run []byte) iter.Seq[Letter] {
	return func(yield func(Letter) bool) {
		// Most letters are as long as the one before. With a branch on that, the processor need not read one to find the next.
		for size := 0; len(run) > 0; run = run[size:] {
			if actual := sizeOf(run); actual != size {
				size = actual
			}
			if !yield(run[:size]) {
				return
			}
		}
	}
}

// batchBytes is about the size of a batch, which fits the nearest cache with all that its letters lead to.
const batchBytes = 4 << 10

// Batches iterates over a run that is not in the cache, some dozens of letters at a time, and asks for each batch in good time.
func Batches(run []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		prefetch.All(run[:min(len(run), batchBytes)])
		for len(run) > 0 {
			size := 0
			for l := range Letters(run) {
				if size += len(l); size >= batchBytes {
					break
				}
			}
			prefetch.All(run[size:min(len(run), size+batchBytes)])
			if !yield(run[:size]) {
				return
			}
			run = run[size:]
		}
	}
}

// Append adds a letter to one of many buffers that are filled in turns, of which the processor cannot follow all.
func Append(run []byte, l Letter) []byte {
	prefetch.Ahead(run, len(run)+3*len(l))
	return append(run, l...)
}

// Rewrite returns a stored run under another catalog. For each letter, convert gets its
// kind and payload, and returns the new ones, or a negative kind to drop the letter.
func Rewrite(run []byte, convert func(kind int, payload []byte) (int, []byte, error)) ([]byte, error) {
	out := make([]byte, 0, len(run))
	for len(run) > 0 {
		if len(run) < HeaderSize || len(run) < sizeOf(run) {
			return nil, errors.New("a stored signal is cut short")
		}
		l := First(run)
		run = run[len(l):]
		kind, payload, err := convert(l.Kind(), l.Payload())
		if err != nil {
			return nil, err
		}
		if kind < 0 {
			continue
		}
		at := len(out)
		out = append(append(out, l[:HeaderSize]...), payload...)
		out = append(out, l[HeaderSize+len(l.Payload()):]...)
		le.PutUint16(out[at+14:], uint16(kind))
		le.PutUint16(out[at+52:], uint16(len(payload)))
	}
	return out, nil
}

// Recycle empties a buffer for reuse, or lets it go if it is far larger than its last contents.
func Recycle(buffer []byte) []byte {
	if cap(buffer) > 64<<10 && len(buffer) < cap(buffer)/8 {
		return nil
	}
	return buffer[:0]
}
