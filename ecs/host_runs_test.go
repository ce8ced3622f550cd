package ecs_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/throng-sim/throng/ecs"
)

// The order of rows is a part of the state, so a run must leave both worlds as single handoffs do.
func TestARunOfHandoffsIsLikeSingleOnes(t *testing.T) {
	for seed := range uint64(24) {
		var log []string
		r, random := richRegistry(&log), rand.New(rand.NewPCG(seed, 1))
		a, b := twoShards(t, r)
		singleA, singleB := twoShards(t, r)
		var here, there []ecs.Entity
		size := []int{5, 300, 5000}[seed%3]
		for _, w := range []*fixture{a, singleA} {
			here = slices.Concat(w.spawnMany(size, Position{}, Red{}), w.spawnMany(size, Position{}, Health{}, Pack{}), w.spawnMany(3, Squad{ID: 1}))
			for i, e := range here[:2*size] {
				ecs.Set(w, e, Position{X: float64(i)})
			}
			if seed%4 == 0 {
				ecs.Add(w, here[size-2], Burn{1})
				w.SetOwner(here[size+1], here[size+2])
			}
		}
		for range 4 {
			share := random.Float64() * 1.2
			var leavers, stayers []ecs.Entity
			for _, e := range here {
				if random.Float64() < share {
					leavers = append(leavers, e)
				} else {
					stayers = append(stayers, e)
				}
			}
			if seed%2 == 1 {
				part := leavers[:len(leavers)/3]
				random.Shuffle(len(part), func(i, j int) { part[i], part[j] = part[j], part[i] })
			}
			for _, w := range []*fixture{a, b, singleA, singleB} {
				w.host.Mark()
			}
			var singles []byte
			for _, e := range leavers {
				record := export(singleA, b.host.Shard(), e)
				ok(t, singleB.host.Import(record))
				singles = append(singles, record...)
			}
			mail := export(a, b.host.Shard(), leavers...)
			ok(t, b.host.Import(mail))
			ok(t, a.host.Check())
			ok(t, b.host.Check())
			if !slices.Equal(mail, singles) || !slices.Equal(a.host.Save(nil), singleA.host.Save(nil)) || !slices.Equal(b.host.Save(nil), singleB.host.Save(nil)) {
				t.Fatalf("seed %d: %d handoffs in runs differ from single ones", seed, len(leavers))
			}
			here, there = append(there, leavers...), stayers
			a, b, singleA, singleB = b, a, singleB, singleA
		}
	}
}

func TestARunStopsAtADamagedRecord(t *testing.T) {
	a, b := twoShards(t, newRegistry())
	entities := a.spawnMany(4, Health{})
	mail := export(a, 2, entities...)
	empty := b.host.Save(nil)
	for i := range mail {
		for _, flip := range []byte{1, 0x80, 0xff} {
			damaged := slices.Clone(mail)
			damaged[i] ^= flip
			_ = b.host.Import(damaged) // It may still be a valid value.
			ok(t, b.host.Check())
			ok(t, b.host.Load(empty, nil))
		}
	}
	fails(t, b.host.Import(slices.Concat(mail, mail[:len(mail)/4])), "here already")
	equal(t, b.Len(), 4)
	ok(t, b.host.Check())
}
