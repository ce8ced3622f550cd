package simtest

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/throng-sim/throng/internal/checkpoint"
	"github.com/throng-sim/throng/internal/cluster"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// machine has a name, a data folder and perhaps a process.
type machine struct {
	name    string
	build   string
	folder  *folder
	process *process
	gateway bool
	// write is how much longer than usual its disk takes for a write. A starved machine gets 6% of a core.
	write   time.Duration
	starved bool
	// flaw is how its build fails to migrate the world.
	flaw flaw
	// report and err are how its last process ended.
	report *contract.Report
	err    error
}

// folder is what outlives a process. It is its checkpoint.Store too.
type folder struct {
	id, clusterID string
	scenario      []byte
	lineage       *throngv1.RevisionLineage
	// stored counts the entries of the log that it has.
	stored int
	mark   *throngv1.LogDeath
	files  map[uint64]map[int][]byte
	full   bool
	// unsynced names the checkpoints that a power cut would take.
	unsynced map[uint64]bool
	// syncs counts the calls that wait for the disk.
	syncs int
}

func (f *folder) Write(id uint64, shards []int, files [][]byte) error {
	if f.files[id] == nil {
		f.files[id] = map[int][]byte{}
	}
	f.unsynced[id] = true
	for i, shard := range shards {
		if f.full {
			f.files[id][shard] = files[i][:len(files[i])/2]
			return errors.New("no space left on device")
		}
		f.files[id][shard] = files[i]
	}
	return nil
}

func (f *folder) Sync(id uint64) error {
	f.syncs++
	delete(f.unsynced, id)
	return nil
}

func (f *folder) Read(id uint64, shard int) ([]byte, error) {
	if file, ok := f.files[id][shard]; ok {
		return file, nil
	}
	return nil, fs.ErrNotExist
}

func (f *folder) Prune(obsolete func(uint64) bool) error {
	maps.DeleteFunc(f.files, func(id uint64, _ map[int][]byte) bool { return obsolete(id) })
	return nil
}

// damage flips a bit in, or cuts short, each file that a machine has of a checkpoint.
func (s *sim) damage(m *machine, id uint64) {
	s.note("damage checkpoint %d on %s", id, m.name)
	files := m.folder.files[id]
	for _, shard := range slices.Sorted(maps.Keys(files)) {
		file := slices.Clone(files[shard])
		if at := s.rand.IntN(len(file)); s.chance(0.5) {
			file[at] ^= 1 << s.rand.IntN(8)
		} else {
			file = file[:at]
		}
		files[shard] = file
	}
}

func (s *sim) addMachine() *machine {
	m := &machine{name: fmt.Sprintf("n%d", len(s.machines)+1), build: "first"}
	s.machines = append(s.machines, m)
	s.wipe(m)
	return m
}

func (s *sim) wipe(m *machine) {
	s.kill(m)
	m.folder = newFolder(s, m)
}

func newFolder(s *sim, m *machine) *folder {
	return &folder{id: fmt.Sprintf("%s-%08x", m.name, s.rand.Uint32()), files: map[uint64]map[int][]byte{}, unsynced: map[uint64]bool{}}
}

// process is one run of a node: its core, and the core's Env and Program.
type process struct {
	*sim
	machine     *machine
	folder      *folder
	name, build string
	boot        uint64
	core        *cluster.Core
	host        contract.Host
	// built is the lineage of the last world that it has built.
	built *throngv1.RevisionLineage
	logView

	dead              bool
	frozenUntil, wake time.Time
	// diskJobs wait for the disk's lane. The first is under way.
	diskJobs  []diskJob
	computing bool
	cpu       time.Duration
	// seen is when gossip last reached each process. It is of a generation, or zero if that may not be all.
	seen       map[*process]time.Duration
	generation uint64
	witness
}

func (s *sim) startAll() {
	for _, m := range s.machines {
		s.start(m)
	}
}

func (s *sim) start(m *machine) {
	if m.process != nil {
		return
	}
	s.note("start %s, build %s", m.name, m.build)
	p := &process{sim: s, machine: m, folder: m.folder, name: m.name, build: m.build, boot: s.rand.Uint64() | 1}
	cfg := cluster.Config{
		Self:      &throngv1.ClusterPeer{Name: m.name, Id: m.folder.id, Boot: p.boot, Build: m.build},
		ClusterID: m.folder.clusterID, Scenario: m.folder.scenario, Lineage: m.folder.lineage, Death: m.folder.mark,
		Migrate: s.migrate, Expect: s.expect, Durable: true, CheckpointEvery: 2 * time.Second, Env: p, Log: p, Store: m.folder, Program: p,
		Shape: s.shape,
	}
	if s.vault != nil && !m.gateway {
		cfg.Archive, cfg.ArchiveSpool = s.vault, &checkpoint.Memory{}
	}
	if s.verbose {
		cfg.Logger = zerolog.New(p)
	}
	if s.log != nil && (s.expect == 1 || slices.Index(s.machines, m) >= s.expect) {
		cfg.Expect = 0 // As many new nodes as are expected would rightly found a cluster, if they were cut off.
	}
	if s.configure != nil {
		s.configure(m, &cfg)
	}
	if m.gateway {
		cfg.Gateway, cfg.Expect, cfg.Migrate, cfg.Self.SeriesEvery, cfg.StopAfter = true, 0, false, 0, nil
	}
	p.core = cluster.New(cfg)
	s.generation++
	m.process, m.report, m.err, s.byBoot[p.boot] = p, nil, nil, p
	if s.log != nil {
		s.log.reopen(p)
	}
	p.WakeAt(s.now)
}

func (s *sim) kill(m *machine) {
	if p := m.process; p != nil {
		s.note("%s ends", m.name)
		p.dead, m.process = true, nil
		delete(s.byBoot, p.boot)
		_ = p.folder.Prune(func(id uint64) bool { return p.folder.unsynced[id] })
		s.generation++
		if m.gateway {
			m.folder = newFolder(s, m)
		}
		s.refuse(p)
	}
}

// refuse has the others find that a process has closed its port, unless its whole machine has gone.
func (s *sim) refuse(dead *process) {
	if s.chance(s.powerCuts) {
		return
	}
	for _, p := range s.withGateways() {
		if !s.cut[[2]*machine{p.machine, dead.machine}] {
			s.after(s.between(time.Millisecond, 10*time.Millisecond), p, func() { p.core.Refused(dead.boot) })
		}
	}
}

// terminate asks a process to leave, and waits until it has.
func (s *sim) terminate(machines ...*machine) {
	s.t.Helper()
	for _, m := range machines {
		s.after(s.between(0, 20*time.Millisecond), m.process, m.process.core.Leave)
	}
	s.until("a graceful exit", func() bool {
		return !slices.ContainsFunc(machines, func(m *machine) bool { return m.process != nil })
	})
}

func (s *sim) freeze(m *machine, d time.Duration) {
	s.note("freeze %s for %v", m.name, d)
	// A freeze is never cut short, since the events that it has put off wait for its end.
	if until := s.now.Add(d); until.After(m.process.frozenUntil) {
		m.process.frozenUntil = until
	}
}

func (p *process) frozen() bool     { return p.now.Before(p.frozenUntil) }
func (p *process) responsive() bool { return !p.dead && !p.frozen() }

func (p *process) stepped() {
	if !p.dead && p.core.Stopped() {
		m := p.machine
		m.report, m.err = p.core.Outcome()
		p.kill(m)
		if m.err != nil && !p.mayFail {
			p.fail("%s failed: %v", m.name, m.err)
		}
	}
}

// Write takes the process's log.
func (p *process) Write(line []byte) (int, error) {
	p.note("%s %s", p.name, strings.TrimSpace(string(line)))
	return len(line), nil
}

func (p *process) Now() time.Time                             { return p.now }
func (p *process) Random() uint64                             { return p.rand.Uint64() }
func (p *process) Send(to uint64, m *throngv1.ClusterMessage) { p.send(p, to, m) }

func (p *process) WakeAt(t time.Time) {
	if !p.wake.IsZero() && !t.Before(p.wake) {
		return
	}
	p.wake = t
	p.after(t.Sub(p.now)+10*time.Microsecond, p, func() {
		if p.wake.Equal(t) {
			p.wake = time.Time{}
			p.core.Poll()
		}
	})
}

// These are how a simulation takes its process with it, and how it never returns.
var (
	errDeath = errors.New("the process dies")
	errHang  = errors.New("the processor hangs")
)

// A starved machine runs for throttleQuota in each throttlePeriod, as under a container's CPU limit.
const (
	throttlePeriod = 100 * time.Millisecond
	throttleQuota  = 6 * time.Millisecond
	eventCost      = 30 * time.Microsecond
)

func (p *process) CPUTime() time.Duration { return p.cpu }

func (p *process) TryCore() float64 {
	if p.machine.starved {
		return throttleQuota.Seconds() / throttlePeriod.Seconds()
	}
	return 1
}

func (p *process) Compute(run, then func()) {
	if p.computing {
		p.fail("%s computes two things at once", p.name)
	}
	p.computing = true
	took := p.between(20*time.Microsecond, p.slowest)
	p.cpu += took
	if p.machine.starved {
		took *= throttlePeriod / throttleQuota
	}
	p.after(took, p, func() {
		defer func() {
			switch cause := recover(); cause {
			case nil, errHang:
			case errDeath:
				p.kill(p.machine)
			default:
				panic(cause)
			}
		}()
		run()
		p.computing = false
		then()
	})
}

type diskJob struct{ run, then func() }

func (p *process) Background(run, then func()) {
	p.diskJobs = append(p.diskJobs, diskJob{run, then})
	if len(p.diskJobs) == 1 {
		p.nextDiskJob()
	}
}

// nextDiskJob leaves a moment between a job and its continuation, in which the process may die.
func (p *process) nextDiskJob() {
	p.after(p.between(100*time.Microsecond, 20*time.Millisecond), p, func() {
		job, before := p.diskJobs[0], p.folder.syncs
		job.run()
		p.after(time.Millisecond+time.Duration(p.folder.syncs-before)*p.machine.write, p, func() {
			p.diskJobs = p.diskJobs[1:]
			if len(p.diskJobs) > 0 {
				p.nextDiskJob()
			}
			job.then()
		})
	})
}

func (p *process) Build(stored []byte, lineage *throngv1.RevisionLineage) (contract.Program, error) {
	p.built = lineage
	return p.BuildRevision(stored)
}

func (p *process) Join(clusterID string, w contract.Program) (contract.Host, error) {
	p.folder.clusterID, p.folder.scenario, p.folder.lineage = clusterID, w.Scenario().Marshal(), p.built
	p.host = p.hostOf(w)
	p.sim.generation++
	return p.host, nil
}

// Answer names the shards that the node has.
func (p *process) Answer(contract.Boundary, string, []byte) (shards []byte, _ error) {
	for _, load := range p.host.Loads() {
		shards = append(shards, byte(load.Shard))
	}
	return shards, nil
}

func (p *process) Mark(epoch, tick uint64) {
	p.folder.mark = nil
	if epoch > 0 {
		p.folder.mark = &throngv1.LogDeath{Epoch: epoch, Tick: tick, Node: p.name}
	}
}
