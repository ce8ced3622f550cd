package cluster

import (
	"fmt"
	"slices"
	"strings"

	"github.com/throng-sim/throng/internal/cluster/membership"
	"github.com/throng-sim/throng/internal/cluster/staging"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// own returns the program that this build has made of the world's scenario.
func (c *Core) own() contract.Program { return c.joiner.World() }

// served returns the program in whose terms the node serves callers and subscribers. That is one of its
// own, unless the world has another schema.
func (c *Core) served(own contract.Program) contract.Program {
	if own == nil || !c.joiner.Differs() {
		return own
	}
	if schema, revision := c.state.ParsedSchema(), c.state.LatestRevision(); c.described.schema != schema || c.described.revision != revision {
		c.described = described{schema, revision, staging.Describe(schema, c.state.Scenario, own)}
	}
	return c.described.program
}

// described is a program that stands for the world while this build has another schema, and what it was made of.
type described struct {
	schema   *contract.Schema
	revision uint64
	program  contract.Program
}

// announceMigration logs what a change of the world's schema means for this node.
func (c *Core) announceMigration() {
	loading := c.state.Migration.GetLoading()
	switch {
	case !c.seen.migrating || loading || !c.roster.IsPeer():
	case !c.state.Start.LoadsMigration:
		c.cfg.Logger.Warn().Msg("the migration was called off, and the world keeps its schema")
	case c.joiner.Differs():
		c.cfg.Logger.Info().Uint64("tick", c.state.MigratedAt).Msg("the world has another schema from here on; this node holds no shard, and can be replaced")
	default:
		c.cfg.Logger.Info().Uint64("tick", c.state.MigratedAt).Msg("the world has this build's schema from here on")
	}
	c.seen.migrating = loading
}

// stranded reports whether only nodes of another schema are left.
func (c *Core) stranded() bool {
	idle := func(p *throngv1.ClusterPeer) bool { return p.Idle && c.roster.Live(c.roster.ByBoot(p.Boot)) }
	return !c.roster.WorldRuns() && (c.joiner.Differs() || slices.ContainsFunc(c.state.Layout.GetPeers(), idle))
}

// mixed reports whether a live node of this cluster has reported another schema than this one.
func (c *Core) mixed() bool {
	own := c.joiner.SchemaHash()
	return own != 0 && slices.ContainsFunc(c.roster.All(), func(n *membership.Contact) bool {
		return c.roster.Ours(n) && c.roster.Live(n) && !n.Gateway && n.Schema != 0 && n.Schema != own
	})
}

// stagingDetail says how far a rollout of another schema has got, if there is one.
func stagingDetail(nodes []*throngv1.NodeStatus) string {
	var staged []string
	for _, n := range nodes {
		if n.MigrationError != "" {
			return fmt.Sprintf("%s cannot migrate the world, which stays as it is: %s", n.Name, n.MigrationError)
		}
		if n.Staged {
			staged = append(staged, n.Name)
		}
	}
	if staged == nil {
		return ""
	}
	return fmt.Sprintf("staged with another schema: %s; they take the world over once they are half of the %d nodes", strings.Join(staged, ", "), len(nodes))
}

func strandedDetail(nodes []*throngv1.NodeStatus) string {
	const stranded = "no living node has the world's schema; start one that has"
	for _, n := range nodes {
		if n.MigrationError != "" {
			return fmt.Sprintf("%s, since %s cannot migrate it: %s", stranded, n.Name, n.MigrationError)
		}
	}
	return stranded + ", or else the nodes that are here migrate it within a minute"
}
