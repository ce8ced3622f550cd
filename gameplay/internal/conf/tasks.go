package conf

import (
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/throng-sim/throng/shard"
)

// FirstTaskSource starts the sources of the modifiers that tasks give, which leaves the lower half to other code.
const FirstTaskSource = 1 << 31

// TaskSources is the numbering of those sources, from the first on, by the places of their tasks.
const TaskSources = "kit.sources"

// TaskPlace names the use of a task that is being built. Another program has the same name for it
// if the tree has that state, with the same tasks.
type TaskPlace struct{ Name string }

// Digest stands for what is written at a place, whatever its form and the order of its keys.
func Digest(n shard.Node) string {
	hash := sha256.New()
	write(hash, n)
	return fmt.Sprintf("%.12x", hash.Sum(nil))
}

func write(out io.Writer, n shard.Node) {
	var entries map[string]shard.Node
	_ = n.Decode(&entries) // What is no mapping has none.
	fmt.Fprintf(out, "(%q", n.Scalar())
	for _, item := range n.Items() {
		write(out, item)
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		fmt.Fprintf(out, "%q", key)
		write(out, entries[key])
	}
	fmt.Fprint(out, ")")
}
