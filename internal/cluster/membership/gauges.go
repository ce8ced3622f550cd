package membership

import (
	"fmt"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/throng-sim/throng/internal/cluster/env"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

const (
	// A disk is slow once writes of the log have taken slowWrite for slowDiskFor, and until they take half of that.
	slowWrite   = 150 * time.Millisecond
	slowDiskFor = 3 * time.Second

	// A node is slow once it has got under starvedShare of a core, while it had work to do, for slowNodeFor.
	starvedShare = 0.15
	slowNodeFor  = 10 * time.Second
	// A poll that comes this long after the one before shows that the process was kept waiting.
	latePoll = 75 * time.Millisecond

	// A slow node has no shards to be measured by, so it tries a core now and then. It takes firstTries good
	// tries in a row to be sound again, and twice as many each time that the node was slow before.
	tryEvery   = 20 * time.Second
	soundShare = 0.3
	firstTries = 3
	maxTries   = 180
)

// GaugesConfig is all that Gauges can reach.
type GaugesConfig struct {
	Env    env.Env
	Log    env.Log
	Roster *Roster
	Logger zerolog.Logger
	// Worked is the time that the simulation's jobs have taken so far.
	Worked func() time.Duration
	// SlowLinks names the peers to which this node's links are slow, with their rates. It may be nil.
	SlowLinks func() []string
}

// Gauges measure this node's disk, its links and its share of the processor. Each node judges itself and says so in
// its heartbeats, so a verdict outlasts a change of leader, and ends with the process.
type Gauges struct {
	GaugesConfig

	// disk, link and node are nil unless that part is slow. The times are zero unless it looks so.
	disk, link, node     *throngv1.SlowPart
	diskSince, nodeSince time.Time

	// wanted is how long the node has had work to do since the last sample, and worked and cpu are totals.
	polled, sampled     time.Time
	wanted, worked, cpu time.Duration
	busy, cores         float64

	tried                  time.Time
	goodTries, neededTries int
}

// Poll books the time since the last call. Calls come every 50 ms if the process is not kept waiting.
func (g *Gauges) Poll(now time.Time) {
	worked := g.Worked()
	if gap := now.Sub(g.polled); gap >= latePoll {
		g.wanted += gap
	} else {
		g.wanted += worked - g.worked
	}
	g.polled, g.worked = now, worked
	elapsed := now.Sub(g.sampled)
	if elapsed < time.Second {
		return
	}
	cpu := g.Env.CPUTime()
	if !g.sampled.IsZero() {
		g.busy, g.cores = min(1, g.wanted.Seconds()/elapsed.Seconds()), (cpu-g.cpu).Seconds()/elapsed.Seconds()
		g.judgeDisk(now)
		g.judgeLinks()
		g.judgeNode(now)
	}
	g.sampled, g.wanted, g.cpu = now, 0, cpu
}

// lasts reports whether something has held at every sample for some time. Since is when it began.
func lasts(since *time.Time, holds bool, now time.Time, d time.Duration) bool {
	if !holds {
		*since = time.Time{}
	} else if since.IsZero() {
		*since = now
	}
	return holds && now.Sub(*since) >= d
}

func (g *Gauges) judgeDisk(now time.Time) {
	write, _ := g.Log.Disk()
	if lasts(&g.diskSince, write >= slowWrite || g.disk != nil && write >= slowWrite/2, now, slowDiskFor) {
		g.set(&g.disk, SlowDisk, "the disk of %s takes %v for a write of the log", write.Round(time.Millisecond))
	} else if g.disk != nil {
		g.disk = nil
		g.Logger.Info().Msg("the disk is fast enough again")
	}
}

func (g *Gauges) judgeLinks() {
	if g.SlowLinks == nil {
		return
	}
	if links := g.SlowLinks(); len(links) > 0 {
		g.set(&g.link, SlowLink, "transfers from %s wait for the network, which carries %s", strings.Join(links[:min(len(links), 4)], " and "))
	} else {
		g.link = nil
	}
}

func (g *Gauges) judgeNode(now time.Time) {
	suspect := g.node == nil && lasts(&g.nodeSince, g.starved(), now, slowNodeFor)
	if !suspect && g.node == nil || now.Sub(g.tried) < tryEvery {
		return
	}
	// A processor that sleeps or waits for a lock uses little CPU too, and would on any node. So only a try decides.
	g.tried = now
	var share float64
	g.Env.Background(func() { share = g.Env.TryCore() }, func() { g.takeTry(share, suspect) })
}

func (g *Gauges) takeTry(share float64, suspect bool) {
	switch {
	case g.node == nil && suspect && share < starvedShare:
		g.set(&g.node, SlowNode, "node %s held the world up with %.0f%% of a core, so shards are kept off it", 100*share)
		g.nodeSince, g.goodTries = time.Time{}, 0
		g.neededTries = min(max(firstTries, 2*g.neededTries), maxTries)
	case g.node == nil:
	case share < soundShare:
		g.goodTries = 0
	case g.goodTries+1 < g.neededTries:
		g.goodTries++
	default:
		g.node, g.tried = nil, time.Time{}
		g.Logger.Info().Msg("this node gets enough of a core again, and takes shards")
	}
}

// starved reports whether the world waits for this node because it gets too little of a core. A machine that is
// busy holds up all of its nodes alike, and a node with expensive shards uses more of a core than the others. Neither counts.
func (g *Gauges) starved() bool {
	if g.busy < 0.5 || g.cores <= 0 || g.cores > starvedShare*g.busy || !g.Roster.IsPeer() {
		return false
	}
	others, waiting, mostCores := 0, 0, 0.0
	for _, p := range g.Roster.state.Layout.Peers {
		node := g.Roster.ByBoot(p.Boot)
		if node == g.Roster.Own() || !g.Roster.Live(node) || node.Cores == 0 || node.IsSlow(SlowNode) {
			continue
		}
		others++
		mostCores = max(mostCores, float64(node.Cores))
		if 3*float64(node.Busy) < g.busy {
			waiting++
		}
	}
	return waiting > 0 && 2*waiting >= others && g.cores <= 3*mostCores
}

// set replaces a verdict, and logs it if it is the first. The format takes the node's name and a figure.
func (g *Gauges) set(part **throngv1.SlowPart, kind, format string, figure any) {
	name := g.Roster.Self().Name
	detail := fmt.Sprintf(format, name, figure)
	if *part == nil {
		g.Logger.Warn().Str("slow", kind).Msg(detail)
	}
	*part = &throngv1.SlowPart{Kind: kind, Node: name, Detail: detail}
}

// Describe fills in the gauges' part of a heartbeat. It also tells the log of the slowest disk, whose vote an election may need.
func (g *Gauges) Describe(h *throngv1.NodeHeartbeat) {
	write, stored := g.Log.Disk()
	h.LogWriteNs, h.StoredIndex, h.Busy, h.Cores = uint64(write), stored, float32(g.busy), float32(g.cores)
	for _, part := range []*throngv1.SlowPart{g.disk, g.link, g.node} {
		if part != nil {
			h.Slow = append(h.Slow, part)
		}
	}
	for _, node := range g.Roster.All() {
		if time.Duration(node.LogWriteNs) > write && g.Roster.Ours(node) && g.Roster.Live(node) {
			write = time.Duration(node.LogWriteNs)
		}
	}
	g.Log.AllowFor(write)
}
