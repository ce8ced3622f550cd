package scenario

import "fmt"

const (
	// MaxSpares is how many shards a world that splits may have beyond its grid. Every shard stores every cut.
	MaxSpares = 1024
	// defaultSpares is how many it has unless max_shards says otherwise.
	defaultSpares = 63
	// DefaultEvery is the number of ticks from one weighing to the next, unless the scenario sets it.
	DefaultEvery = 8
	maxEvery     = 1 << 20
)

// World is the shape of the world and how it is cut into shards.
type World struct {
	Size [2]float64
	Wrap bool
	// Shards counts the columns and rows of the grid. A keyed world has one row.
	Shards [2]int
	Margin float64
	Keyed  bool
	// Split is zero in a world whose territories stay as they are.
	Split Split
	// Rooms is set if there are rooms beside the open world, and Identity if entities have one that no cut affects.
	Rooms, Identity bool
}

// Split says when territories are cut and joined.
type Split struct {
	// A territory heavier than Above splits, and two that together are no heavier than Below merge. With zeros, only an operator does either.
	Above, Below float64
	// MaxShards counts those of the grid too.
	MaxShards int
	// Every is the number of ticks from one weighing to the next.
	Every int
}

// Cells counts the cells of the grid.
func (w World) Cells() int { return w.Shards[0] * w.Shards[1] }

// Edge returns where a column (axis 0) or a row (axis 1) of the grid starts. One past the last gives the size.
func (w World) Edge(axis, i int) float64 {
	if i == w.Shards[axis] {
		return w.Size[axis]
	}
	return w.Size[axis] * float64(i) / float64(w.Shards[axis])
}

// Adapts reports whether territories or rooms follow the load.
func (w World) Adapts() bool { return w.Split.MaxShards > 0 || w.Rooms }

// Usable counts the shards that may have a territory or rooms.
func (w World) Usable() int { return max(w.Cells(), w.Split.MaxShards) }

// Shape says all that decides which shard an entity may be on.
func (w World) Shape() string {
	return fmt.Sprint(w.Size, w.Shards, w.Usable(), w.Rooms)
}

// past is what a world keeps of its earlier shapes. Handles, timers and outbox cursors name shards, so none is ever taken away.
type past struct {
	Shards int `json:"shards"`
	Homes  int `json:"homes"`
}

// Shards counts the world's shards, those without a territory too.
func (s *Scenario) Shards() int {
	if s.past != nil {
		return max(s.past.Shards, s.World.Usable())
	}
	return s.World.Usable()
}

// Homes counts the shards that keys are at home on, which are those of the world's first grid.
func (s *Scenario) Homes() int {
	if s.past != nil {
		return s.past.Homes
	}
	return s.World.Cells()
}

// Reshaped reports whether a revision has changed the world's shape. Such a scenario is never set up.
func (s *Scenario) Reshaped() bool { return s.past != nil }

// Follow makes s the successor of another scenario in one world. Call it before a program is built of s.
func (s *Scenario) Follow(earlier *Scenario) {
	if earlier.past != nil || earlier.World.Shape() != s.World.Shape() {
		s.past = &past{Shards: earlier.Shards(), Homes: earlier.Homes()}
	}
}

func decodeWorld(node Node) (World, error) {
	spec := struct {
		Size            [2]float64
		Wrap            bool
		Shards          Node
		Margin          float64
		Partition       string
		Split           Node
		Rooms, Identity bool
	}{Size: [2]float64{1024, 1024}, Partition: "grid"}
	if err := node.Decode(&spec); err != nil {
		return World{}, err
	}
	w := World{Size: spec.Size, Wrap: spec.Wrap, Margin: spec.Margin, Keyed: spec.Partition == "keyed", Rooms: spec.Rooms, Identity: spec.Identity}
	switch {
	case !w.Keyed && spec.Partition != "grid":
		return w, node.Get("partition").Errorf("must be grid or keyed, not %q", spec.Partition)
	case min(w.Size[0], w.Size[1]) <= 0 || max(w.Size[0], w.Size[1]) > MaxWorldSize:
		return w, node.Get("size").Errorf("width and height must be above 0 and at most %v, not %v", MaxWorldSize, w.Size)
	case w.Margin < 0:
		return w, node.Get("margin").Errorf("must not be negative")
	case w.Margin > max(w.Size[0], w.Size[1]):
		return w, node.Get("margin").Errorf("%v is more than the size of the world", w.Margin)
	case w.Keyed && spec.Split.Present():
		return w, node.Get("split").Errorf("a keyed world has no territories to split; rooms: true spreads its rooms by load")
	}
	var err error
	if w.Shards, err = decodeShards(spec.Shards, w.Keyed); err != nil || !spec.Split.Present() {
		return w, err
	}
	w.Split, err = decodeSplit(spec.Split, w.Cells())
	return w, err
}

func decodeSplit(node Node, cells int) (Split, error) {
	most := min(cells+MaxSpares, MaxShards)
	s := Split{MaxShards: min(cells+defaultSpares, most), Every: DefaultEvery}
	if node.Kind() == Scalar {
		return s, node.Errorf("must be a mapping, such as {above: 4000}, not %s", node.describe())
	}
	if err := node.Decode(&s); err != nil {
		return s, err
	}
	if !node.Get("below").Present() {
		s.Below = s.Above / 2
	}
	switch {
	case node.Get("above").Present() && s.Above <= 0:
		return s, node.Get("above").Errorf("must be above 0; leave it out to split only by hand")
	case s.Below < 0 || s.Below > 0.75*s.Above:
		return s, node.Get("below").Errorf("must be from 0 to three quarters of above, which is %v, or shards would merge only to split again", s.Above)
	case s.MaxShards < cells || s.MaxShards > most:
		return s, node.Get("max_shards").Errorf("must be from %d, which are the cells of world.shards, to %d, not %d", cells, most, s.MaxShards)
	case s.Every < 2 || s.Every > maxEvery:
		return s, node.Get("every").Errorf("must be from 2 to %d ticks", maxEvery)
	}
	return s, nil
}

func decodeShards(node Node, keyed bool) ([2]int, error) {
	shards := [2]int{1, 1}
	var target any = &shards
	if node.Kind() == Scalar {
		if !keyed {
			return shards, node.Errorf("a grid needs [columns, rows], such as [4, 4], not %s", node.describe())
		}
		target = &shards[0]
	}
	if err := node.Decode(target); err != nil {
		return shards, err
	}
	if shards[0] < 1 || shards[1] < 1 {
		return shards, node.Errorf("a world needs at least 1 shard each way")
	}
	if shards[0] > MaxShards || shards[1] > MaxShards || shards[0]*shards[1] > MaxShards {
		return shards, node.Errorf("a world has at most %d shards", MaxShards)
	}
	if keyed {
		shards = [2]int{shards[0] * shards[1], 1}
	}
	return shards, nil
}
