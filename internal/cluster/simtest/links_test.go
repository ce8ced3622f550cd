package simtest

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/checkpoint"
	"github.com/throng-sim/throng/internal/cluster"
	"github.com/throng-sim/throng/internal/cluster/parcel"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// uplink is a machine's way out, shared by all that it sends. Like the real transport it puts
// small messages before the exchange, and that before other bulk. Unlike it, it drops no repeats.
type uplink struct {
	// rate is in bytes a second.
	rate    int
	lanes   [3][]transmission
	busy    bool
	carried int
}

type transmission struct {
	from    *process
	bytes   int
	crossed func()
}

func (s *sim) limit(m *machine, bitsPerSecond int) {
	s.note("limit the link of %s to %d bit/s", m.name, bitsPerSecond)
	s.uplinks[m] = &uplink{rate: bitsPerSecond / 8}
}

// limitSomeLinks slows links for the whole of a run, in three runs of ten.
func (s *sim) limitSomeLinks() {
	if !s.chance(0.3) {
		return
	}
	for _, m := range s.machines {
		if s.chance(0.7) {
			s.limit(m, pick(s, []int{4e6, 10e6, 100e6}))
		}
	}
}

// transmit calls crossed when a message has left its machine.
func (s *sim) transmit(from *process, m *throngv1.ClusterMessage, crossed func()) {
	u := s.uplinks[from.machine]
	if u == nil {
		crossed()
		return
	}
	var lane int
	switch part := m.GetPart(); {
	case part == nil:
	case parcel.KeyOf(part.Key).Kind != parcel.Batch:
		lane = 2
	case len(part.Data) > 16<<10:
		lane = 1
	}
	u.lanes[lane] = append(u.lanes[lane], transmission{from, proto.Size(m), crossed})
	s.transmitNext(u)
}

func (s *sim) transmitNext(u *uplink) {
	for lane := range u.lanes {
		for !u.busy && len(u.lanes[lane]) > 0 {
			next := u.lanes[lane][0]
			u.lanes[lane] = u.lanes[lane][1:]
			if next.from.dead {
				continue
			}
			u.busy = true
			u.carried += next.bytes
			s.after(time.Duration(next.bytes)*time.Second/time.Duration(u.rate), nil, func() {
				u.busy = false
				next.crossed()
				s.transmitNext(u)
			})
		}
	}
}

func ballast(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func TestSlowLinksCarryACheckpointOnceAndEvictNobody(t *testing.T) {
	for _, bitsPerSecond := range []int{100e6, 10e6, 2e6} {
		s := newSim(t, 1, 3, &toy{shards: 12, ballast: ballast(600 << 10)})
		for _, m := range s.machines {
			s.limit(m, bitsPerSecond)
		}
		s.configure = func(_ *machine, cfg *cluster.Config) { cfg.CheckpointEvery = time.Hour }
		s.startAll()
		s.until("a checkpoint", func() bool { return s.log != nil && s.log.state.Checkpoint() != nil })
		carried := 0
		for _, u := range s.uplinks {
			carried += u.carried
		}
		if state := s.log.state; state.Epoch != 1 || state.FailedCheckpoint != nil || uint64(carried) > state.Checkpoint().Bytes*13/10 {
			s.fail("at %d bit/s, a checkpoint of %d bytes took %d", bitsPerSecond, state.Checkpoint().Bytes, carried)
		}
		owner := s.log.state.Owner(0)
		for _, m := range s.machines {
			if m.name != owner {
				s.do(m, func(r *cluster.Request) { r.Move(0, m.name) })
				break
			}
		}
		if s.log.state.Epoch != 1 {
			s.fail("at %d bit/s, a move cost a recovery", bitsPerSecond)
		}
	}
}

// crawling starts a cluster whose checkpoints take seconds, and slow its ticks meanwhile.
func crawling(t *testing.T, every time.Duration) *sim {
	s := newSim(t, 1, 3, &toy{shards: 12, ballast: ballast(300 << 10)})
	for _, m := range s.machines {
		s.limit(m, 4e6)
	}
	s.configure = func(_ *machine, cfg *cluster.Config) { cfg.CheckpointEvery = every }
	s.startAll()
	s.until("a checkpoint", func() bool { return s.log != nil && s.log.state.Checkpoint() != nil })
	return s
}

func TestCheckpointsThatSlowTheTicksLeaveTheLinksFreeHalfOfTheTime(t *testing.T) {
	s, busy := crawling(t, time.Hour), 0
	for range 300 {
		s.run(100 * time.Millisecond)
		if s.log.state.PendingCheckpoint != nil {
			busy++
		}
	}
	if busy == 0 || busy > 160 {
		s.fail("a checkpoint was under way at %d of 300 looks", busy)
	}
}

func TestANodeBecomesReadyWhileCheckpointsFollowEachOther(t *testing.T) {
	s := crawling(t, time.Millisecond)
	s.until("readiness", func() bool {
		return s.log.state.PendingCheckpoint != nil && s.machines[0].process.core.Ready() == nil
	})
}

func TestACopyThatDoesNotArriveBlamesTheLink(t *testing.T) {
	s := running(t, 3, &toy{shards: 6})
	s.drop = func(_, _ *machine, m *throngv1.ClusterMessage) bool {
		return parcel.KeyOf(m.GetPart().GetKey()).Kind == parcel.File
	}
	s.until("a checkpoint to fail", func() bool { return s.log.state.FailedCheckpoint != nil })
	if message := s.log.state.FailedCheckpoint.Error; !strings.Contains(message, "link") || strings.Contains(message, "write") {
		t.Error(message)
	}
}

func TestACheckpointTakesOneSyncANode(t *testing.T) {
	s := newSim(t, 1, 3, &toy{shards: 200})
	s.startAll()
	s.until("a checkpoint", func() bool { return s.log != nil && s.log.state.Checkpoint() != nil })
	for _, m := range s.machines {
		if m.folder.syncs != 1 {
			t.Errorf("%s synced %d times", m.name, m.folder.syncs)
		}
	}
}

func TestABackupGathersShardsOverSlowLinks(t *testing.T) {
	s := running(t, 3, &toy{shards: 12, ballast: ballast(100 << 10)})
	for _, m := range s.machines {
		s.limit(m, 10e6)
	}
	spool := &checkpoint.Memory{}
	h := s.do(s.machines[1], func(r *cluster.Request) { r.MakeBackup(spool) }).Backup
	var backup bytes.Buffer
	if err := checkpoint.WriteBackup(&backup, h, func(shard int) ([]byte, error) { return spool.Read(h.Checkpoint.Id, shard) }); err != nil {
		t.Fatal(err)
	}
	if info, err := checkpoint.InspectBackup(&backup); err != nil || info.Shards != 12 {
		t.Errorf("it is described as %+v: %v", info, err)
	}
}

func TestSmallFilesTravelInBundlesOrElseSingly(t *testing.T) {
	for _, understood := range []bool{true, false} {
		s, parts := newSim(t, 1, 3, &toy{shards: 200}), 0
		s.drop = func(_, _ *machine, m *throngv1.ClusterMessage) bool {
			if part := m.GetPart(); parcel.KeyOf(part.GetKey()).Kind == parcel.File {
				parts++
				if !understood && part.Key.Step >= 200 {
					part.Data = nil // That is what a build without bundles answers.
				}
			}
			return false
		}
		s.startAll()
		s.until("a checkpoint", func() bool { return s.log != nil && s.log.state.Checkpoint() != nil })
		if s.log.state.FailedCheckpoint != nil || (parts < 50) != understood {
			s.fail("the copies took %d parts", parts)
		}
	}
}
