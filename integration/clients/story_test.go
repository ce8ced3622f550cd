package clients

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/internal/testing/harness"
	"github.com/throng-sim/throng/internal/testing/nodetest"
)

// asNode makes the test binary a node, with one of the builds.
const asNode = "CLIENTS_AS_NODE"

func TestMain(m *testing.M) {
	if build := builds[os.Getenv(asNode)]; build != nil {
		throng.Main(build())
		return
	}
	harness.Main(m)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// What the command "echo" sends: as the drivers write it, and as the world has it under each build.
const (
	echoed = "-300 1 2 é\"x true 1.5 -70000 18446744073709551615 5 4294967301 8,9 -1,2 %d 6"
	stored = `"class": -300, "max_hp": 1, "maxHp": 2, "a\"b\\c'": "é\"x", "line\nbreak\u2028": true, "*/ </summary> ` + "`x`" + ` ${y} %s": 1.5,
		"größe😀": "18446744073709551615", "send": "4294967301", `
	storedFirst = `{` + stored + `"9lives": -70000, "__proto__": {"count": 5}, "items": [{"count": 8}, {"count": 9}], "pair": [-1, 2], "gone": 10, "old": 6}`
	storedNext  = `{` + stored + `"9lives": "-70000", "__proto__": {"added": 4, "count": 5}, "items": [{"added": 4, "count": 8}, {"added": 4, "count": 9}],
		"pair": [-1, 2, 0], "added": 3, "new": 6}`
)

type story struct {
	party
	cluster *harness.Cluster
}

func TestEveryClientPlaysTheSameStory(t *testing.T) {
	secret := nodetest.SecretFile(t)
	cluster := harness.New(t, must(os.Executable()), 3, "--secret-file", secret, "--migrate", "--workers", "1")
	for _, n := range cluster.Nodes {
		n.Env, n.Token = []string{asNode + "=first", "GORACE=atexit_sleep_ms=0"}, nodetest.Token(t, secret, "operator")
	}
	cluster.Start()
	cluster.AwaitHealth()
	drivers := buildDrivers(t, cluster.Nodes[0])

	leader, followers := cluster.Leader()
	s := story{party{t: t}, cluster}
	for i, d := range drivers {
		key := fmt.Sprintf("%d-%s", i, d.name)
		s.players = append(s.players, startPlayer(t, d, key, nodetest.Token(t, secret, "backend"), leader.Address, followers[0].Address, followers[1].Address))
	}
	s.join()
	s.echo(leader, 10, storedFirst)
	s.renewToken()
	s.walkAcrossNodes(leader)
	s.refuse()
	killed := s.kill()
	s.revise()
	s.changeSchema(killed)
	s.echo(killed, 7, storedNext)
	s.leave()
}

func (s story) join() {
	s.await("to join", func(p *player) bool { return p.fulls > 0 })
	s.each(func(p *player) { p.walking = true })
}

func (s story) renewToken() {
	s.await("to renew its token", func(p *player) bool { return p.tokens >= 2 && p.fulls >= 2 })
	s.awaitSteps("to walk on with the new token", 1)
}

func (s story) walkAcrossNodes(n *harness.Node) {
	before := s.connections()
	s.each(func(p *player) { clear(p.shards) })
	shards := n.Status().GetShards()
	s.await("to cross to another node's shard", func(p *player) bool {
		p.check(p.fulls == before[p], "it has connected again")
		nodes := map[string]bool{}
		for shard := range p.shards {
			nodes[shards[shard].GetNode()] = true
		}
		return len(nodes) > 1
	})
}

func (s story) refuse() {
	s.each(func(p *player) {
		p.send("move 0", 0)
		p.doomed = p.sent()
	})
	s.awaitSteps("to walk on after a refusal", 1)
	s.each(func(p *player) {
		want := fmt.Sprintf("%d failed_precondition %s", p.doomed, refusal)
		p.check(slices.Equal(p.refusals, []string{want}), "its refusals are %q, want %q", p.refusals, want)
	})
}

// kill takes each player's node from under it, and leaves the last one dead. One kill is usually enough, since all have the same addresses.
func (s story) kill() (killed *harness.Node) {
	hit := map[*player]bool{}
	for _, victim := range s.players {
		if hit[victim] {
			continue
		}
		s.cluster.Start()
		s.cluster.AwaitHealth()
		victim.do(func() {
			killed = s.cluster.Nodes[slices.IndexFunc(s.cluster.Nodes, func(n *harness.Node) bool { return n.Name == victim.last.node })]
		})
		s.each(func(p *player) { hit[p] = hit[p] || p.last.node == killed.Name })
		killed.Kill()
		s.await("to find another node", func(p *player) bool { return p.last.node != killed.Name })
		s.awaitSteps("to walk on after the kill", 1)
	}
	return killed
}

func (s story) revise() {
	s.each(func(p *player) { p.check(p.last.inView == 1, "it sees %d entities before the revision", p.last.inView) })
	s.cluster.Running()[0].Do("scenario", "apply", "--set", "params.radius=300")
	s.await("to see the others", func(p *player) bool { return p.last.inView == len(s.players) })
	s.awaitSteps("to walk on after the revision", 1)
}

// changeSchema brings two nodes of three up under the next build, which takes the world over.
func (s story) changeSchema(killed *harness.Node) {
	binary := filepath.Join(s.t.TempDir(), "node.exe")
	if err := os.WriteFile(binary, append(must(os.ReadFile(must(os.Executable()))), "another build"...), 0o700); err != nil {
		s.t.Fatal(err)
	}
	before := s.connections()
	for _, n := range []*harness.Node{killed, s.cluster.Running()[0]} {
		if n.Running() {
			harness.Terminate(n)
		}
		n.Command, n.Env[0] = []string{binary}, asNode+"=next"
		n.Start()
		s.cluster.AwaitHealth()
	}
	s.await("to connect under the next schema", func(p *player) bool { return p.fulls > before[p] })
	s.awaitSteps("to walk on under the next schema", underWay)
}

// echo sends a value through generated types, and reads it back through them. The drivers send 10 for a field that the next build lacks.
func (s story) echo(n *harness.Node, gone int, stored string) {
	want := fmt.Sprintf(echoed, gone)
	s.each(func(p *player) { p.events, p.shown = nil, "" })
	s.await("to hear its echo", func(p *player) bool {
		// A reconnection may cost the event, so it asks until one comes.
		if len(p.events) == 0 && p.last.applied >= p.echoing {
			p.send("echo", 0)
			p.echoing = p.sent()
		}
		return len(p.events) > 0
	})
	s.await("to show its fragment and the global", func(p *player) bool {
		p.check(p.events[0] == want, "its event is %q, want %q", p.events[0], want)
		p.tell("show")
		fragment, global, _ := strings.Cut(p.shown, " | ")
		p.check(p.shown == "" || fragment == want, "its fragment is %q, want %q", fragment, want)
		return global == want
	})
	for _, p := range s.players {
		var entity struct{ Fragments struct{ Class any } }
		var wanted any
		if err := errors.Join(json.Unmarshal([]byte(n.Do("entity", "--key", p.key)), &entity), json.Unmarshal([]byte(stored), &wanted)); err != nil {
			s.t.Fatal(err)
		}
		if !reflect.DeepEqual(entity.Fragments.Class, wanted) {
			s.t.Errorf("%s has stored %v, want %v", p.name, entity.Fragments.Class, wanted)
		}
	}
}

func (s story) leave() {
	s.each(func(p *player) { p.walking = false })
	s.await("to have all its inputs applied", func(p *player) bool { return p.last.applied == p.sent() })
	s.each(func(p *player) { p.tell("leave") })
	s.await("to leave", func(p *player) bool { return p.closed != "" })
}
