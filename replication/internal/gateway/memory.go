package gateway

import (
	"fmt"
	"math"

	"github.com/throng-sim/throng/replication/internal/codec"
)

// All that a gateway holds is counted in an account: the replica, the feeds that wait, and each
// subscriber's share. A subscription whose view will not fit is refused before the shards hear of it.
// That is an estimate, so the true figures are checked again whenever they grow. If they do not fit,
// subscribers are cut: first those that have stopped reading, and then the widest.

const (
	// connectionBytes is for a subscriber's goroutines and buffers.
	connectionBytes = 32 << 10
	// A subscriber that holds more than heavyBytes is cut after cutPulses without reading.
	heavyBytes = 4 << 20
	cutPulses  = 120
	// crowdingPulses of skipped ticks cost a subscriber its place, if players wait for frames because of it.
	crowdingPulses = 8
	// barPulses is how long a view as wide as one that was cut is refused.
	barPulses = 240
	// maxReplicaBytes keeps places in the replica within 32 bits.
	maxReplicaBytes = 3 << 30
)

// Overload is why a subscriber was refused or cut. Another node may have room.
type Overload struct{ Cause error }

func (o *Overload) Error() string {
	return o.Cause.Error() + "; select a smaller area, fewer fragments or max_entities, use the compact encoding or parts, or try another node"
}

// entityBytes estimates what one entity in view costs the subscriber alone, in the gateway and in its transport.
func (s *Subscriber) entityBytes() (gateway, transport int) {
	size := &s.Selection.size
	gateway, transport = knownBytes+codec.StoredBytes(size.lanes, s.Exact), codec.EnterBytes+size.rounded
	if s.Exact {
		transport = codec.EnterBytes + size.packed
	}
	if s.Plain {
		// Its transport decodes the frames, and makes a tree of messages of each.
		transport += 358 + size.packed + 16*size.lanes
		if !s.Parts {
			transport += 16 * size.plain
		}
	}
	return gateway, transport
}

// bytes is a subscriber's share of the memory. Frames that wait for it are counted by its sink.
func (s *Subscriber) bytes() int {
	size := connectionBytes + s.clientCopy.bytes() + s.eventBytes + 32*len(s.waiting)
	if s.Plain {
		_, transport := s.entityBytes()
		size += transport * s.sentEntities
	}
	return size
}

// width is how many entities a subscriber has in view or, until it has a frame, may have.
func (g *Gateway) width(s *Subscriber) int {
	if s.started && s.sentRevision == s.revision {
		return s.sentEntities
	}
	v, share := &s.view, 0.0
	switch area := g.space.Size[0] * g.space.Size[1]; {
	case v.claimsRoom && v.room != noRoom:
		// The size of the world says nothing of that of a room.
	case v.everywhere():
		share = 1
	case v.box != nil && !v.limited:
		share = max(min(v.box.MaxX, g.space.Size[0])-max(v.box.MinX, 0), 0) * max(min(v.box.MaxY, g.space.Size[1])-max(v.box.MinY, 0), 0) / area
	case !v.roomed || v.claimsRoom:
		share = math.Pi * v.focus().Radius * v.focus().Radius / area
	}
	return int(min(share, s.reach)*float64(max(int(s.WorldEntities), g.replica.count))) + len(v.listed)
}

// admit refuses a new view that is bound not to fit. It does not guess for one that picks by template, or for a player's.
func (g *Gateway) admit(s *Subscriber) {
	width := 0
	if s.Selection.templates == nil && s.Player == nil {
		width = g.width(s)
	}
	if g.barredFor > 0 && s.Player == nil && g.width(s) >= g.barredWidth {
		g.cut(s, g.barredBy)
		return
	}
	// The figures for a whole entity would be too high, since few have every fragment.
	const leastValues, leastRecord = 24, 52
	g.makeRoom(s, connectionBytes+width*knownBytes+max(width-g.replica.count, 0)*(slotBytes+leastValues+leastRecord))
}

// charge brings the gateway's share of the account up to date.
func (g *Gateway) charge() {
	size := g.sharedBytes()
	for _, s := range g.subscribers {
		if !s.ended {
			size += s.bytes()
		}
	}
	g.memory.Set(&g.charged, size)
}

func (g *Gateway) sharedBytes() int {
	return g.replica.bytes() + g.backlog + g.sharing.bytes() + markBytes*cap(g.frames.marks)
}

// makeRoom cuts subscribers until one of them can have so many more bytes, and reports whether that one is left.
func (g *Gateway) makeRoom(s *Subscriber, bytes int) bool {
	for err := g.memory.Check(bytes); err != nil && !s.ended; err = g.memory.Check(bytes) {
		// One that is being served stays, unless it takes much more than the newcomer wants.
		victim := g.heaviest()
		if victim == nil || victim.stalled == 0 && victim.bytes() < 2*(s.bytes()+bytes) {
			victim = s
		}
		g.cut(victim, err)
	}
	if !s.ended {
		g.memory.Set(&g.charged, g.charged+bytes)
	}
	return !s.ended
}

// heaviest returns the subscriber whose end frees the most at once. One that has stopped reading counts many times over.
func (g *Gateway) heaviest() (heaviest *Subscriber) {
	most := 0
	for _, s := range g.subscribers {
		weight := s.bytes() + s.sentBytes
		if s.stalled > 1 {
			weight *= 16
		}
		if !s.ended && weight >= most {
			heaviest, most = s, weight
		}
	}
	return heaviest
}

// widest returns the subscriber that needs the most of the replica, and the latest of equals.
func (g *Gateway) widest() (widest *Subscriber) {
	most := 0
	for _, s := range g.subscribers {
		width := g.width(s)
		if !s.started {
			width *= 2
		}
		if !s.ended && !s.parked && width >= most {
			widest, most = s, width
		}
	}
	return widest
}

// keepWithin cuts subscribers until the gateway could take so many more bytes for its replica.
func (g *Gateway) keepWithin(more int) {
	g.charge()
	if g.replica.bytes()+more > maxReplicaBytes {
		g.shrink(fmt.Errorf("this node's subscribers select more than %d GiB of entities", maxReplicaBytes>>30))
	}
	for err := g.memory.Check(more); err != nil; err = g.memory.Check(more) {
		if g.honoured < g.relievedAt && g.sharedBytes() > g.charged/2 {
			g.dropReplica() // Much of it is for a subscriber that has been cut, and the shards have yet to hear.
			more = 0
			continue
		}
		victim := g.heaviest()
		if victim == nil || g.memory.Used()-int64(g.charged) > g.memory.Max() && victim.stalled == 0 {
			break // What is left is not the gateway's, and will go by itself.
		}
		if victim.stalled > 1 && victim.bytes()+victim.sentBytes > heavyBytes || victim.bytes() > g.sharedBytes()+more ||
			g.sharedBytes()+more < g.charged/4 {
			g.cut(victim, err)
			continue
		}
		g.shrink(err)
		more = 0
	}
	g.dropEnded()
}

// shrink cuts the widest subscriber and drops the replica. The others get theirs again, in a full frame.
func (g *Gateway) shrink(cause error) {
	if widest := g.widest(); widest != nil {
		g.bar(widest, cause)
	}
	g.dropReplica()
}

func (g *Gateway) dropReplica() {
	g.forget()
	g.urgent, g.shrunkAt, g.relievedAt = true, g.version, 0
}

// bar cuts a subscriber, and keeps others of its width out for a while. Clients connect again by
// themselves, and each attempt would disturb the other subscribers.
func (g *Gateway) bar(s *Subscriber, cause error) {
	if width := g.width(s); width > minCandidates {
		g.barredWidth, g.barredBy, g.barredFor = width*3/4, cause, barPulses
	}
	g.cut(s, cause)
}

func (g *Gateway) cut(s *Subscriber, cause error) {
	if s.held != nil && g.width(s) > g.replica.count/4 {
		g.relievedAt = g.version + 1
	}
	g.memory.Set(&g.charged, max(g.charged-s.bytes(), 0))
	s.ended, s.served, s.clientCopy = true, false, clientCopy{}
	g.stats.Cuts++
	s.Sink.Cut(&Overload{cause})
}

// protectPlayers cuts a subscriber that is so wide that publishers skip ticks, if players share the gateway.
func (g *Gateway) protectPlayers() {
	g.barredFor = max(g.barredFor-1, 0)
	if g.skipped || g.crowded > 0 && g.pulsesSinceTick > 0 {
		g.crowded++
	} else {
		g.crowded = 0
	}
	g.skipped = false
	if g.crowded < crowdingPulses || len(g.players) == 0 {
		return
	}
	if s := g.widest(); s != nil && s.Player == nil && g.width(s) > max(g.replica.count/2, 4*minCandidates) {
		g.bar(s, fmt.Errorf("a view of %d entities takes so much time that this node's players miss frames", g.width(s)))
		g.crowded = 0
	}
}

// Close gives the gateway's memory back to its account. It is the last call.
func (g *Gateway) Close() { g.memory.Set(&g.charged, 0) }
