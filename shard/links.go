package shard

import (
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/step/ecsaccess"
	"github.com/throng-sim/throng/internal/step/signalqueue"
)

// An owner and its child may be on different shards. When one end dies or leaves the other, the ECS
// world notes that in its journal, and the engine's own signals carry it to the other end.

// link is the payload of the signals between an owner and a child.
type link struct{ Owner, Child ecs.Entity }

func encodeLink(l ecsaccess.Link) []byte {
	return le.AppendUint64(le.AppendUint64(make([]byte, 0, 16), uint64(l.Owner)), uint64(l.Child))
}

func decodeLink(b []byte) ecsaccess.Link {
	return ecsaccess.Link{Owner: ecs.Entity(le.Uint64(b)), Child: ecs.Entity(le.Uint64(b[8:]))}
}

func sendLinks(queue *signalqueue.Queue, journal *ecsaccess.Journal) {
	for _, l := range journal.Orphans {
		queue.Send(signalqueue.Header{Kind: orphanSignal, Delay: 1, To: signalqueue.Key{Low: uint64(l.Child)}}, encodeLink(l))
	}
	for _, l := range journal.Unlink {
		queue.Send(signalqueue.Header{Kind: unlinkSignal, Delay: 1, To: signalqueue.Key{Low: uint64(l.Owner)}}, encodeLink(l))
	}
}

// followLinks finishes what happened to owners and children on other shards.
func followLinks(queue *signalqueue.Queue, store ecsaccess.Store) error {
	if queue.Count(orphanSignal)+queue.Count(unlinkSignal) == 0 {
		return nil
	}
	for i := range queue.Order {
		switch l := queue.At(i); l.Kind() {
		case orphanSignal:
			if err := store.DestroyChild(decodeLink(l.Payload())); err != nil {
				return err
			}
		case unlinkSignal:
			store.Unlink(decodeLink(l.Payload()))
		}
	}
	return nil
}
