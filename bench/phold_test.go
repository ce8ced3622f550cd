package bench

import (
	"fmt"
	"testing"

	"github.com/throng-sim/throng/internal/testing/oracle"
	"github.com/throng-sim/throng/sims/phold"
)

const pholdSize, maxDelay, hoppers = 1024, 20, 200_000

// ringPhold is phold on one thread. An event is its 8-byte token, in the bucket of the tick in which it is due.
type ringPhold struct {
	places  []place
	steps   []place
	tallies []struct{ received, checksum uint64 }
	ring    [32][]uint64
	tick    uint64
}

type place struct{ x, y uint32 }

func newRingPhold(entities, speed uint64) *ringPhold {
	r := &ringPhold{tallies: make([]struct{ received, checksum uint64 }, entities)}
	for i := range entities {
		a := oracle.Mix(1<<32 + i)
		b := oracle.Mix(a)
		c := oracle.Mix(b)
		d := oracle.Mix(c)
		r.places = append(r.places, place{uint32(a % pholdSize), uint32(b % pholdSize)})
		r.steps = append(r.steps, place{uint32(c%(2*speed+1) - speed), uint32(d%(2*speed+1) - speed)})
		r.send(oracle.Mix(d))
		r.send(oracle.Mix(d + 1))
	}
	return r
}

func (r *ringPhold) send(token uint64) {
	bucket := &r.ring[(r.tick+1+(token>>32)%maxDelay)%32]
	*bucket = append(*bucket, token)
}

func (r *ringPhold) step() {
	r.tick++
	places := r.places[:len(r.steps)]
	for i, step := range r.steps {
		places[i] = place{(places[i].x + step.x) % pholdSize, (places[i].y + step.y) % pholdSize}
	}
	due := &r.ring[r.tick%32]
	for _, token := range *due {
		i := token % uint64(len(places))
		r.tallies[i].received++
		r.tallies[i].checksum += oracle.Mix(token^(uint64(places[i].x)<<32|uint64(places[i].y))) * (2*i + 1)
		r.send(oracle.Mix(token + r.tick))
	}
	*due = (*due)[:0]
}

// check returns the number of events so far.
func (r *ringPhold) check(w *world) (received uint64) {
	var checksum uint64
	for _, t := range r.tallies {
		received, checksum = received+t.received, checksum+t.checksum
	}
	if stats := w.report().Stats; stats["received"] != received || stats["checksum"] != checksum {
		w.tb.Fatalf("the stats are %v, and those of the baseline %d and %d", stats, received, checksum)
	}
	return received
}

func BenchmarkPhold200kOnTwoWorkers_VsRing(b *testing.B) {
	for _, speed := range []uint64{2, 40} {
		b.Run(fmt.Sprint("speed_", speed), func(b *testing.B) {
			w, r := newWorld(b, phold.New(), 2, fmt.Sprint("params.entities=", hoppers), fmt.Sprint("params.speed=", speed)), newRingPhold(hoppers, speed)
			timed(200, w.step)()
			timed(200, r.step)()
			race(b, 41, timed(10, w.step), timed(10, r.step))
			b.ReportMetric(float64(r.check(w))/float64(r.tick), "events/tick")
		})
	}
}
