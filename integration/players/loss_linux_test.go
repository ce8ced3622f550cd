package players

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/throng-sim/throng/internal/testing/harness"
	"github.com/throng-sim/throng/internal/testing/testgame"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/client"
	"github.com/throng-sim/throng/replication/client/webtransport"
)

// BenchmarkLoss compares the transports on a link with a round trip of 80 ms that loses 3% of the packets
// each way. Players on both use the link at the same time. A frame's delay is from its arrival at a
// subscriber beside the node, less the one-way trip. Run it as root, with -benchtime 1x.
func BenchmarkLoss(b *testing.B) {
	const (
		oneWay   = 40 * time.Millisecond
		players  = 4
		duration = 30 * time.Second
	)
	c := harness.New(b, must(os.Executable()), 1, "--set", "world.size=[400,400]", "--set", "params.entities=1600", "--set", "params.radius=78")
	n, home := c.Nodes[0], c.Add()
	ns := c.Separate()
	c.Nodes = c.Nodes[:1] // The other one only lends its namespace to the players.
	host, _, _ := net.SplitHostPort(n.Gossip)
	n.Address, n.Env = host+":7470", []string{asNode + "=1"}
	ns.Impair(home, oneWay, 0, 3)
	c.Start()
	n.AwaitState("running")

	beside, far := &http.Client{Transport: &http.Transport{DialContext: n.Dial}}, &http.Client{Transport: &http.Transport{DialContext: home.Dial}}
	backend := client.NewBackend(n.Address, n.Token, beside)
	join := func(b *testing.B, transport string, i int) *client.Client {
		data := must(json.Marshal(testgame.JoinData{X: float64(110 + 60*i), Y: 200, Policy: "player"}))
		admitted := must(backend.Admit(b.Context(), connect.NewRequest(&throngv1.AdmitRequest{Key: fmt.Sprint(transport, i), Data: data})))
		o := client.Options{Addresses: []string{n.Address}, Token: admitted.Msg.GetToken(), HTTPClient: far}
		if transport == "webtransport" {
			o.Transport = webtransport.Dialer{DialContext: home.Dial}
		}
		return dialBy(b, transport, o)
	}

	for _, inputs := range []bool{true, false} {
		b.Run(map[bool]string{true: "playing", false: "watching"}[inputs], func(b *testing.B) {
			for b.Loop() {
				ctx, stop := context.WithCancel(b.Context())
				var running sync.WaitGroup
				record := func(viewer *client.Client, inputs bool) *[]client.Frame {
					frames := new([]client.Frame)
					running.Go(func() {
						defer viewer.Close()
						for f, err := viewer.Next(ctx); err == nil; f, err = viewer.Next(ctx) {
							*frames = append(*frames, client.Frame{Tick: f.Tick, Size: f.Size, Arrived: f.Arrived})
							if inputs {
								_, _ = viewer.Send("move", json.RawMessage(`{"dx": 0.012, "dy": 0.009}`)) // It fails in a long stall.
							}
						}
					})
					return frames
				}
				reference := record(must(client.Dial(ctx, client.Options{
					Addresses: []string{n.Address}, Token: n.Token, HTTPClient: beside, Selection: client.Selection{Area: client.Circle{X: 200, Y: 200, Radius: 78}},
				})), false)
				seen := map[string][]*[]client.Frame{}
				for i := range players {
					for _, transport := range []string{"websocket", "webtransport"} {
						seen[transport] = append(seen[transport], record(join(b, transport, i), inputs))
					}
				}
				n.AwaitTicks(60)
				start, counted := time.Now(), countBytes(ns, n)
				time.Sleep(duration)
				end, bytes := time.Now(), counted()
				n.AwaitTicks(60) // Late frames count too.
				stop()
				running.Wait()

				sent := map[uint64]time.Time{}
				for _, f := range *reference {
					if f.Arrived.After(start) && f.Arrived.Before(end) {
						sent[f.Tick] = f.Arrived
					}
				}
				p99 := map[string]float64{}
				for transport, recordings := range seen {
					var delays []float64
					size := 0
					for _, frames := range recordings {
						for _, f := range *frames {
							if at, ok := sent[f.Tick]; ok {
								delays, size = append(delays, (f.Arrived.Sub(at)-oneWay).Seconds()*1000), size+f.Size
							}
						}
					}
					if len(delays) < players*len(sent)*99/100 {
						b.Fatalf("%d frames came by %s, of %d", len(delays), transport, players*len(sent))
					}
					slices.Sort(delays)
					p99[transport] = delays[len(delays)*99/100]
					b.ReportMetric(delays[len(delays)/2], transport+"-p50-ms")
					b.ReportMetric(p99[transport], transport+"-p99-ms")
					b.ReportMetric(bytes[transport]*8/1000/players/end.Sub(start).Seconds(), transport+"-kbit/s")
					b.ReportMetric(float64(size)/float64(len(delays)), "bytes/frame")
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(p99["webtransport"]/p99["websocket"], "p99-ratio")
				b.ReportMetric(bytes["webtransport"]/bytes["websocket"], "bytes-ratio")
			}
		})
	}
}

// countBytes starts to count the IP packets of each transport on a node's link, both ways. Its result reads the counts.
func countBytes(ns harness.Namespaces, n *harness.Node) func() map[string]float64 {
	nft := func(command string) string { return ns.Run("ip netns exec @" + n.Name + " nft " + command) }
	nft("add table inet count")
	for hook, link := range map[string]string{"input": "iif", "output": "oif"} {
		nft("add chain inet count " + hook + "s { type filter hook " + hook + " priority 0 ; }")
		for _, protocol := range []string{"tcp", "udp"} {
			nft("add rule inet count " + hook + "s " + link + " eth0 meta l4proto " + protocol + " counter")
		}
	}
	return func() map[string]float64 {
		bytes := map[string]float64{}
		for _, rule := range regexp.MustCompile(`l4proto (\w+) counter packets \d+ bytes (\d+)`).FindAllStringSubmatch(nft("list table inet count"), -1) {
			bytes[map[string]string{"tcp": "websocket", "udp": "webtransport"}[rule[1]]] += must(strconv.ParseFloat(rule[2], 64))
		}
		nft("delete table inet count")
		return bytes
	}
}
