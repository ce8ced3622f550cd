package simtest

import (
	"errors"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/cluster"
	"github.com/throng-sim/throng/internal/cluster/env"
	"github.com/throng-sim/throng/internal/cluster/ticklog"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

const (
	lease         = 400 * time.Millisecond
	snapshotEvery = 64
)

var errLeadership = errors.New("leadership lost")

// sharedLog keeps Raft's promises and no more. An entry is committed once a majority has it,
// a leader may not know that it was deposed, a failed proposal may commit after all, and a
// follower that is behind gets a snapshot in place of the entries.
type sharedLog struct {
	*sim
	entries   []*throngv1.LogEntry
	times     []time.Duration      // when each entry was committed
	snapshots []*throngv1.LogState // after 1, 2, ... times snapshotEvery entries
	state     *ticklog.State
	servers   []cluster.Server

	leader  *process
	term    uint64
	electAt time.Time
	// limbo holds the entries of failed proposals, of which the next leader may have some.
	limbo []*throngv1.LogEntry
	// failedTransfers counts those to a voter that was dead or slow.
	failedTransfers int
}

// logView is the log as one process knows it.
type logView struct {
	status    cluster.LogStatus
	contact   time.Time
	applied   int
	committed time.Time // when its latest proposal will be decided
	// undecided are its proposals, oldest first. Events alone would not keep their order when a machine wakes.
	undecided []func()
	// broken is the term in which a proposal failed, after which none commits.
	broken uint64
	// allowed is the slowest write that its elections wait for.
	allowed time.Duration
	// transferring is the term in which it has a transfer under way.
	transferring uint64
}

func (p *process) AllowFor(write time.Duration) { p.allowed = write }

func (p *process) Disk() (time.Duration, uint64) {
	return time.Millisecond + p.machine.write, uint64(p.synced())
}

// synced counts the entries that a process can use. A follower with a slow disk gets each a write later.
func (p *process) synced() int {
	n := p.folder.stored
	for p.machine.write > 0 && n > 0 && p != p.log.leader && p.log.times[n-1] > p.elapsed-p.machine.write {
		n--
	}
	return n
}

// quorumWrite is how much longer than usual it takes until a process and a majority have written something.
func (l *sharedLog) quorumWrite(p *process) time.Duration {
	if !slices.ContainsFunc(l.machines, func(m *machine) bool { return m.write > 0 }) {
		return 0
	}
	var writes []time.Duration
	voters := 0
	for _, server := range l.servers {
		if server.Role == cluster.Voter {
			voters++
			if other := l.processOf(server.ID); l.reaches(p, other) {
				writes = append(writes, other.machine.write)
			}
		}
	}
	if len(writes) <= voters/2 {
		return 0
	}
	slices.Sort(writes)
	return max(p.machine.write, writes[voters/2])
}

// canWin reports whether a candidate gets its votes before it gives up. A vote takes three writes.
func (l *sharedLog) canWin(p *process) bool {
	return l.majority(p) && 3*l.quorumWrite(p) <= max(lease, 7*p.allowed)
}

func (p *process) Status() cluster.LogStatus { return p.status }

func (p *process) Bootstrap() {
	if p.log != nil {
		p.fail("%s founds a second cluster", p.name)
	}
	l := &sharedLog{sim: p.sim, state: ticklog.New(), servers: []cluster.Server{{ID: p.folder.id, Role: cluster.Voter}}}
	p.log, p.status.Servers = l, l.servers
	p.every(50*time.Millisecond, l.tend)
}

// decide calls do after a round trip, in order, saying whether the process still has a majority.
func (p *process) decide(do func(leads bool)) {
	l, term := p.log, p.status.Term
	if next := p.now.Add(p.between(500*time.Microsecond, 8*time.Millisecond) + 2*p.delay + l.quorumWrite(p)); next.After(p.committed) {
		p.committed = next
	}
	p.after(p.committed.Sub(p.now), p, func() {
		oldest := p.undecided[0]
		p.undecided = p.undecided[1:]
		oldest()
	})
	p.undecided = append(p.undecided, func() {
		leads := l.leader == p && l.term == term && p.broken != term && l.majority(p)
		if !leads {
			p.broken = term
			if p.status.Term == term {
				p.status.Term, p.status.Leader = 0, ""
			}
			if l.leader == p && l.term == term {
				l.depose()
			}
		}
		do(leads)
	})
}

func (p *process) Propose(e *throngv1.LogEntry, done func(error)) {
	l, term := p.log, p.status.Term
	p.decide(func(leads bool) {
		if !leads {
			if l.term == term {
				l.limbo = append(l.limbo, e)
			}
			done(errLeadership)
			return
		}
		l.commit(e)
		l.deliver(p)
		done(nil)
	})
}

func (p *process) Assign(id string, role cluster.Role, done func(error)) {
	l := p.log
	p.decide(func(leads bool) {
		if !leads {
			done(errLeadership)
			return
		}
		l.servers = slices.DeleteFunc(slices.Clone(l.servers), func(s cluster.Server) bool { return s.ID == id })
		if role != cluster.Absent {
			l.servers = append(l.servers, cluster.Server{ID: id, Role: role})
		}
		p.status.Servers = l.servers
		done(nil)
	})
}

// Stand wins if the process has every entry, and unseats even a leader that lives.
func (p *process) Stand(lost string) {
	l := p.log
	p.after(p.between(time.Millisecond, 10*time.Millisecond)+3*l.quorumWrite(p), p, func() {
		if (l.leader == nil || l.leader.folder.id == lost) && l.canWin(p) && p.folder.stored == len(l.entries) {
			l.elect(p)
			for _, other := range l.processes() {
				if other != p && l.votes(other) && l.reaches(p, other) {
					other.status = cluster.LogStatus{Leader: p.folder.id, Servers: l.servers}
					other.WakeAt(l.now)
				}
			}
		}
	})
}

// Transfer holds up the log for a while if the successor cannot take over.
func (p *process) Transfer(id string, done func(error)) {
	l := p.log
	if p.transferring == p.status.Term && p.status.Term != 0 {
		p.fail("%s starts a second transfer", p.name)
	}
	p.transferring = p.status.Term
	if to := l.processOf(id); !l.reaches(p, to) || to.machine.write > lease {
		l.failedTransfers++
		p.committed = env.Later(p.committed, p.now.Add(lease))
	}
	p.decide(func(leads bool) {
		p.transferring = 0
		to := l.processOf(id)
		if !leads || !l.reaches(p, to) || !l.canWin(to) {
			done(errLeadership)
			return
		}
		p.status.Term, p.status.Leader = 0, ""
		l.elect(to)
		done(nil)
	})
}

func (l *sharedLog) processOf(id string) *process {
	for _, m := range l.machines {
		if m.folder.id == id {
			return m.process
		}
	}
	return nil
}

func (l *sharedLog) votes(p *process) bool {
	return slices.Contains(l.servers, cluster.Server{ID: p.folder.id, Role: cluster.Voter})
}

func (l *sharedLog) majority(p *process) bool {
	voters, reached := 0, 0
	for _, server := range l.servers {
		if server.Role == cluster.Voter {
			voters++
			if l.reaches(p, l.processOf(server.ID)) {
				reached++
			}
		}
	}
	return 2*reached > voters && l.votes(p)
}

func (l *sharedLog) commit(e *throngv1.LogEntry) {
	l.entries, l.times = append(l.entries, e), append(l.times, l.elapsed)
	sealed := l.state.Sealed
	if _, err := l.state.Apply(uint64(len(l.entries)), e, 0); err != nil {
		l.fail("%v", err)
	}
	if e.GetSeal() == nil && l.verbose {
		l.note("entry %d: %.160v", len(l.entries), e)
	}
	l.committed(sealed, e)
	if len(l.entries)%snapshotEvery == 0 {
		l.snapshots = append(l.snapshots, l.state.Snapshot())
	}
	for _, server := range l.servers {
		if p := l.processOf(server.ID); l.reaches(l.leader, p) {
			p.folder.stored = len(l.entries)
		}
	}
}

// deliver applies what a process's folder has.
func (l *sharedLog) deliver(p *process) {
	synced := p.synced()
	if latest := synced / snapshotEvery; latest*snapshotEvery > p.applied+8 && l.chance(0.8) {
		p.applied = latest * snapshotEvery
		p.core.Restore(proto.CloneOf(l.snapshots[latest-1]))
	}
	for p.applied < synced {
		p.applied++
		p.core.Apply(uint64(p.applied), l.entries[p.applied-1])
	}
}

// reopen gives a new process what Raft would before it hears a leader: its servers and perhaps an old snapshot.
func (l *sharedLog) reopen(p *process) {
	if p.folder.stored > 0 || l.votes(p) {
		p.status.Servers = l.servers
	}
	if n := l.rand.IntN(p.folder.stored/snapshotEvery + 1); n > 0 {
		p.applied = n * snapshotEvery
		p.core.Restore(proto.CloneOf(l.snapshots[n-1]))
	}
}

func (l *sharedLog) depose() {
	l.leader, l.electAt = nil, l.now.Add(l.between(lease, 3*lease))
}

func (l *sharedLog) elect(p *process) {
	l.note("%s leads", p.name)
	l.leader = p
	l.term++
	for _, e := range l.limbo[:l.rand.IntN(len(l.limbo)+1)] {
		l.commit(e)
	}
	l.limbo, p.folder.stored = nil, len(l.entries)
	p.status, p.contact = cluster.LogStatus{Leader: p.folder.id, Servers: l.servers}, l.now
	l.deliver(p)
	p.status.Term = l.term
	p.WakeAt(l.now)
}

func (l *sharedLog) tend() {
	if l.leader != nil && !l.majority(l.leader) && l.now.Sub(l.leader.contact) > lease {
		l.depose()
	}
	all := l.processes()
	if l.leader == nil && !l.now.Before(l.electAt) {
		if candidates := slices.DeleteFunc(slices.Clone(all), func(p *process) bool { return !l.canWin(p) }); len(candidates) > 0 {
			l.elect(pick(l.sim, candidates))
		}
	}
	for _, p := range all {
		served := slices.ContainsFunc(l.servers, func(s cluster.Server) bool { return s.ID == p.folder.id })
		switch {
		case p.frozen():
		case p == l.leader:
			if l.majority(p) {
				p.contact = l.now
			}
		case served && l.reaches(l.leader, p):
			p.status, p.contact = cluster.LogStatus{Leader: l.leader.folder.id, Servers: l.servers}, l.now
			p.folder.stored = len(l.entries)
			l.deliver(p)
			p.stepped()
		case l.now.Sub(p.contact) > lease:
			p.status.Leader, p.status.Term = "", 0
		}
	}
}
