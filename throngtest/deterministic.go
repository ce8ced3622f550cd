package throngtest

import (
	"context"
	"fmt"

	"github.com/throng-sim/throng/internal/history/diverge"
)

// AssertDeterministic runs the world again with the same inputs, as a cluster might: on three hosts of one
// worker, with a shard saved, moved and loaded after every tick. It then runs it in a new process, from other
// ticks, as a node does after a crash. It fails the test unless all have the same hashes, and names the first
// tick, shard, processor, entity and field that differ. The usual causes are state in captured or package-level
// variables, the order of a map, the clock, and the global random source.
//
// The new process is the test binary. It runs this test up to the call that first got the simulation, and ends
// there. None is started from a benchmark or a fuzz test, or if THRONGTEST_PROCESS is "off". If the package has
// a TestMain, which may not be safe to run twice, that variable must be "on". Without a new process,
// a package-level cache that is filled only once goes unseen, and the test's log says so.
func (w *World) AssertDeterministic() {
	w.t.Helper()
	if isFresh() {
		return
	}
	r := &diverge.Range{Program: w.program.Program, From: w.began, States: w.origin, Unlike: true}
	r.Fresh, r.Unchecked = w.use.command()
	for tick := w.began + 1; tick <= w.Tick(); tick++ {
		if err := r.Add(w.log[tick], nil); err != nil {
			w.t.Fatal(err)
		}
	}
	second, agree, err := r.Check(context.Background())
	if err != nil {
		w.t.Fatalf("a second run has failed: %s", explain(err))
	}
	switch first := w.Hash(); {
	case first != second:
		w.explainSecondRun(r, first, second)
	case !agree:
		w.explainNewProcess(r)
	}
	if r.Unchecked != nil {
		fmt.Fprintf(w.t.Output(), "AssertDeterministic may miss a package-level cache: %v\n", r.Unchecked)
	}
}

// explainSecondRun fails the test. It gets the hashes of the test's own run and of the one with moves.
func (w *World) explainSecondRun(r *diverge.Range, first, second string) {
	w.t.Helper()
	hashes := fmt.Sprintf("at tick %d its hash is %s, and %s in a run with moves", w.Tick(), first, second)
	switch found, err := r.Search(context.Background()); {
	case err != nil:
		w.t.Errorf("the simulation is not deterministic: %s\nThe search for the cause has failed: %s", hashes, explain(err))
	case found == nil:
		w.t.Errorf("the simulation is not deterministic: %s\nFurther runs agree with each other, so the first has left something behind, or the cause is rare.", hashes)
	default:
		w.fail(found)
	}
}

// explainNewProcess fails the test only on proof. A new process may rightly differ from this one,
// as when the test has set a variable after it made the world.
func (w *World) explainNewProcess(r *diverge.Range) {
	w.t.Helper()
	hadProcess := r.Unchecked == nil
	var found *diverge.Finding
	depends, err := r.DependsOnStart(context.Background())
	if depends {
		// Tests often have their set-up note an entity in a variable, for a processor that is only a fixture.
		r.SetUpFirst = true
		if depends, err = r.DependsOnStart(context.Background()); !depends && err == nil {
			fmt.Fprintln(w.t.Output(), "AssertDeterministic: the simulation needs a variable that its set-up fills. A node that loads a checkpoint would lack that.")
			return
		}
	}
	if depends {
		found, err = r.Search(context.Background())
	}
	switch {
	case err != nil:
		r.Unchecked = err
	case hadProcess && r.Unchecked != nil: // Only some of the runs had one.
	case found != nil:
		w.fail(found)
	case hadProcess:
		r.Unchecked = errOtherSimulation
	}
}

func (w *World) fail(found *diverge.Finding) {
	w.t.Helper()
	w.t.Errorf("the simulation is not deterministic: %s\n%s", found.Place(), found.Detail)
}
