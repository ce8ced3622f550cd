package gossip

import (
	"context"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	// Seeds are tried often while a cluster is likely to be starting, and less often afterwards.
	startupFor   = 10 * time.Second
	startupEvery = 250 * time.Millisecond
	steadyEvery  = time.Second
	// warnAfter is how long a node stays alone before it says why.
	warnAfter = 3 * time.Second
	// maxWarnings bounds the nodes that are named in the log for one reason.
	maxWarnings = 256
)

// joinSeeds never ends, because memberlist forgets the other side of a long partition, and names resolve late in a pod.
func (g *Gossip) joinSeeds(ctx context.Context, tried chan<- struct{}) {
	began, warned := time.Now(), map[string]string{}
	for round := 0; ; round++ {
		failures := g.joinRound(ctx)
		alone := !slices.ContainsFunc(g.Members(), func(m Member) bool { return m.Boot != g.cfg.Self.Boot && !m.Gateway })
		for _, target := range slices.Sorted(maps.Keys(failures)) {
			why := failures[target]
			foreign := strings.Contains(why, foreignMark)
			if alone && round == 0 && strings.Contains(why, errVersion.Error()) {
				g.cfg.Foreign(fmt.Errorf("cannot join %s: %s", target, why))
				break
			}
			if foreign && alone && (round == 0 || g.cfg.Self.Gateway) {
				g.cfg.Foreign(fmt.Errorf("cannot join %s: %s; two clusters never merge", target, why))
				break
			}
			if (foreign || alone && time.Since(began) > warnAfter) && warned[target] == "" && len(warned) < maxWarnings && ctx.Err() == nil {
				warned[target] = why
				g.cfg.Log.Warn().Msgf("cannot join %s, and will keep trying: %s", target, why)
			}
		}
		if round == 0 {
			close(tried)
		}
		pause := steadyEvery
		if time.Since(began) < startupFor {
			pause = startupEvery
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// joinRound tries every seed and former member that is not a member now, and says why those failed that did.
func (g *Gossip) joinRound(ctx context.Context) map[string]string {
	var (
		mu       sync.Mutex
		tries    sync.WaitGroup
		failures = map[string]string{}
		taken    = map[netip.AddrPort]bool{g.cfg.Advertise: true, g.cfg.Bind: true}
	)
	for _, m := range g.Members() {
		taken[m.Address] = true
	}
	join := func(address netip.AddrPort, seed bool) {
		mu.Lock()
		defer mu.Unlock()
		if taken[address] || ctx.Err() != nil {
			return
		}
		taken[address] = true
		tries.Go(func() {
			if _, err := g.list.Join([]string{address.String()}); err != nil && seed {
				mu.Lock()
				defer mu.Unlock()
				failures[address.String()] = explain(reason(err))
			}
		})
	}
	for _, seed := range g.cfg.Seeds {
		tries.Go(func() {
			addresses, err := Resolve(ctx, seed)
			for _, address := range addresses {
				join(address, true)
			}
			if err != nil {
				mu.Lock()
				defer mu.Unlock()
				failures[seed] = err.Error()
			}
		})
	}
	tries.Wait()
	for _, address := range g.formerAddresses() {
		join(address, false)
	}
	tries.Wait()
	return failures
}

// explain adds the likely cause to a failure of decryption, which shows as an end of the stream on one side.
func explain(why string) string {
	if lower := strings.ToLower(why); strings.Contains(lower, "crypt") || strings.Contains(lower, "eof") || strings.Contains(lower, "reset") {
		return why + " (is this its cluster port, and does it have the same secret?)"
	}
	return why
}

func (g *Gossip) formerAddresses() (addresses []netip.AddrPort) {
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.DeleteFunc(g.gone, func(_ string, d departure) bool { return time.Since(d.at) > retryGoneFor })
	back := map[string]bool{}
	for _, m := range g.alive {
		back[m.Id] = true
	}
	for id, d := range g.gone {
		if !back[id] {
			addresses = append(addresses, d.Address)
		}
	}
	return addresses
}

// Resolve looks up HOST:PORT.
func Resolve(ctx context.Context, address string) ([]netip.AddrPort, error) {
	host, portText, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return nil, fmt.Errorf("%q is not a port", portText)
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	addresses := make([]netip.AddrPort, len(ips))
	for i, ip := range ips {
		addresses[i] = netip.AddrPortFrom(ip.Unmap(), uint16(port))
	}
	// IPv4 first, so that a node which binds to a name and one which joins it agree.
	slices.SortStableFunc(addresses, func(a, b netip.AddrPort) int { return a.Addr().BitLen() - b.Addr().BitLen() })
	return addresses, err
}
