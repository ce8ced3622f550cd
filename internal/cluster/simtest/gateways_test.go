package simtest

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/throng-sim/throng/internal/cluster"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

func (s *sim) addGateway() *machine {
	m := &machine{name: fmt.Sprintf("g%d", len(s.gateways)+1), build: "first", gateway: true}
	m.folder, s.gateways = newFolder(s, m), append(s.gateways, m)
	return m
}

func (c *chaos) disturbGateway(m, other *machine) {
	if m.process == nil {
		return
	}
	switch c.rand.IntN(5) {
	case 0:
		c.kill(m)
		c.restart(m)
	case 1:
		c.leave(m)
	case 2:
		c.freeze(m, c.between(100*time.Millisecond, 6*time.Second))
	case 3:
		c.note("cut %s from %s", m.name, other.name)
		c.cutBothWays(m, other)
		c.later(c.heal)
	default:
		c.operate(m, other)
	}
}

func (s *sim) startGateway() *machine {
	m := s.addGateway()
	s.start(m)
	s.until("the gateway to be ready", func() bool { return m.process.core.Ready() == nil })
	return m
}

func TestAGatewayJoinsAnOldWorldAndHoldsNothingOfIt(t *testing.T) {
	s := running(t, 3, &toy{shards: 6})
	s.run(2 * time.Minute) // The leader no longer has the first entries.
	g := s.startGateway()
	s.run(time.Second)
	for _, p := range s.withGateways() {
		nodes := p.core.Status().Nodes
		if n := nodes[0]; len(nodes) != 4 || n.Name != "g1" || n.Role != cluster.RoleGateway || n.Voter || n.Shards > 0 || nodes[1].Role != cluster.RoleWorld {
			s.fail("%s sees the nodes %v", p.name, nodes)
		}
	}
	if state := s.log.state; len(state.Members) != 3 || len(state.Layout.Peers) != 3 || len(s.log.servers) != 3 || len(g.folder.files) > 0 {
		s.fail("the gateway has a part in the world")
	}
	s.checkReport(s.do(g, (*cluster.Request).MakeReport).Report)
	s.conclude()
}

func TestAGatewayGetsItsResultsWithoutAQuestionInTheLog(t *testing.T) {
	s := running(t, 3, &toy{shards: 6})
	g := s.startGateway()
	from := len(s.log.entries)
	for range 50 {
		s.submit(g.process)
		s.run(70 * time.Millisecond)
	}
	s.until("the receipts", func() bool { return s.acknowledged == 50 })
	asks := slices.DeleteFunc(slices.Clone(s.log.entries[from:]), func(e *throngv1.LogEntry) bool { return e.GetCommand().GetAsk() == nil })
	if len(asks) > 2 {
		s.fail("50 inputs took %d questions", len(asks))
	}
}

func TestTheLossOfAGatewayDelaysNoTick(t *testing.T) {
	for _, nodes := range []int{3, 24} {
		s := running(t, nodes, &toy{shards: 24})
		killed, frozen := s.startGateway(), s.startGateway()
		s.run(11 * time.Second)
		wait := s.longestWait(5*time.Second, func() {
			s.kill(killed)
			s.freeze(frozen, time.Minute)
		})
		if wait > 130*time.Millisecond || s.log.state.Epoch != 1 {
			s.fail("among %d nodes, a tick waited for %v", nodes, wait)
		}
	}
}
