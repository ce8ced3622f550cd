package conf

import "github.com/throng-sim/throng/ecs"

// BeforeTrees has a processor run before state trees are evaluated, in a world that has them. A package that is
// installed on first use would otherwise come after all of the game's processors, which may have moved entities out of the shard.
func BeforeTrees(p *ecs.Processor) {
	if _, installed := p.World().Registry().Lookup("statetree.mind"); installed {
		p.Before("statetree.think")
	}
}
