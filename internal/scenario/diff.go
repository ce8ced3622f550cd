package scenario

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

const maxDifferences = 20

// Change is one difference between two scenarios.
type Change struct {
	// Path is a key, such as "params.speed", or the name of a file.
	Path string
	// From and To describe the two values. One that is not there is "nothing".
	From, To string
	// note, if set, says it better than those.
	note string
}

// Changes lists all differences in meaning. Both worlds should have been built, so that their files are read.
func Changes(from, to *Scenario) []Change { return diff(from, to, true) }

// Diff lists how what was asked for in got differs from want, in lines such as "seed is 2, not 1".
// Formatting, comments and the names and places of files do not count, and neither do the defaults of
// two builds. Both worlds should have been built, so that their files are read.
func Diff(want, got *Scenario) []string {
	var lines []string
	changes := diff(want, got, false)
	for _, c := range changes[:min(len(changes), maxDifferences)] {
		lines = append(lines, cmp.Or(c.note, fmt.Sprintf("%s is %s, not %s", c.Path, c.To, c.From)))
	}
	if extra := len(changes) - maxDifferences; extra > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", extra))
	}
	return lines
}

func diff(want, got *Scenario, defaults bool) []Change {
	d := differ{want: want.contents(), got: got.contents(), defaults: defaults, changes: coreChanges(want, got)}
	if want.Simulation != got.Simulation {
		return d.changes[:1]
	}
	d.mappings("", want.root, got.root)
	for _, path := range slices.Sorted(maps.Keys(d.want)) {
		if hash, ok := d.got[path]; ok && hash != d.want[path] {
			d.changes = append(d.changes, Change{path, "content " + d.want[path][:8], "content " + hash[:8], "the file " + path + " has other content"})
		}
	}
	return d.changes
}

// compare lists the differences between two values.
func compare(want, got *value) []Change {
	d := differ{defaults: true}
	d.values(".", want, got)
	return d.changes
}

// coreChanges compares the engine's own keys.
func coreChanges(want, got *Scenario) (changes []Change) {
	compare := func(path string, want, got any) {
		if want != got {
			commas := strings.NewReplacer(" ", ", ")
			changes = append(changes, Change{Path: path, From: commas.Replace(fmt.Sprint(want)), To: commas.Replace(fmt.Sprint(got))})
		}
	}
	compare("simulation", want.Simulation, got.Simulation)
	compare("seed", want.Seed, got.Seed)
	compare("tick_rate", want.TickRate, got.TickRate)
	compare("world.size", want.World.Size, got.World.Size)
	compare("world.wrap", want.World.Wrap, got.World.Wrap)
	compare("world.shards", want.World.Shards, got.World.Shards)
	if want.World.Margin != got.World.Margin {
		compare("world.margin", want.writtenMargin(), got.writtenMargin())
	}
	from, to := want.World.Split, got.World.Split
	compare("world.split.above", orNothing(from.Above, from.Above > 0), orNothing(to.Above, to.Above > 0))
	if (want.writesSplit("below") || got.writesSplit("below")) && from.Below != to.Below {
		compare("world.split.below", orNothing(from.Below, from.Above > 0), orNothing(to.Below, to.Above > 0))
	}
	compare("world.split.max_shards", orNothing(from.MaxShards, from.MaxShards > 0), orNothing(to.MaxShards, to.MaxShards > 0))
	if want.writesSplit("every") || got.writesSplit("every") {
		compare("world.split.every", orNothing(from.Every, from.Every > 0), orNothing(to.Every, to.Every > 0))
	}
	compare("world.rooms", want.World.Rooms, got.World.Rooms)
	compare("world.identity", want.World.Identity, got.World.Identity)
	partition := map[bool]string{false: "grid", true: "keyed"}
	compare("world.partition", partition[want.World.Keyed], partition[got.World.Keyed])
	return changes
}

// orNothing keeps a key that has no value from showing as zero.
func orNothing(value any, has bool) any {
	if !has {
		return "nothing"
	}
	return value
}

func (s *Scenario) writesSplit(key string) bool {
	return s.Root().Get("world").Get("split").Get(key).Present()
}

// writtenMargin does not call a margin that is left out zero, since the processors then decide it.
func (s *Scenario) writtenMargin() any {
	if !s.Root().Get("world").Get("margin").Present() {
		return "nothing"
	}
	return s.World.Margin
}

// contents returns a hash of each file and asset, by path.
func (s *Scenario) contents() map[string]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	hashes := map[string]string{}
	for path, text := range s.files {
		sum := sha256.Sum256([]byte(strings.TrimSpace(text)))
		hashes[path] = hex.EncodeToString(sum[:])
	}
	for path, a := range s.assets {
		hashes[path] = a.SHA256
	}
	return hashes
}

// differ collects changes. want and got hold the hash of each file that the two scenarios name, by path.
type differ struct {
	want, got map[string]string
	// defaults is set if values that both have from their defaults count.
	defaults bool
	changes  []Change
}

func (d *differ) add(path, from, to, note string) {
	d.changes = append(d.changes, Change{path, from, to, note})
}

func (d *differ) values(path string, want, got *value) {
	w, g := Node{value: want}, Node{value: got}
	switch {
	case !w.Present() && !g.Present():
	case !d.defaults && (!w.Present() || want.Default) && (!g.Present() || got.Default):
	case d.defaults && w.Present() != g.Present() && max(w.Kind(), g.Kind()) == Mapping && strings.Contains(path, "."):
		d.add(path, show(w), show(g), "")
	case !w.Present() && g.Kind() == Mapping:
		d.mappings(path, &value{}, got)
	case !g.Present() && w.Kind() == Mapping:
		d.mappings(path, want, &value{})
	case w.Kind() == Mapping && g.Kind() == Mapping:
		d.mappings(path, want, got)
	case w.Kind() == List && g.Kind() == List && len(want.Items) == len(got.Items):
		for i := range want.Items {
			d.values(path+"["+strconv.Itoa(i)+"]", want.Items[i], got.Items[i])
		}
	case w.Kind() == Scalar && g.Kind() == Scalar:
		sameFile := d.want[want.Text] != "" && d.want[want.Text] == d.got[got.Text]
		if !sameFile && canonical(want.Text) != canonical(got.Text) {
			d.add(path, show(w), show(g), "")
		}
	default:
		d.add(path, show(w), show(g), "")
	}
}

func (d *differ) mappings(path string, want, got *value) {
	wanted, found := want.byKey(), got.byKey()
	all := maps.Clone(wanted)
	maps.Copy(all, found)
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if path == "" && slices.Contains(coreKeys, key) {
			continue
		}
		// Whoever reads a mapping in order sees even its empty entries.
		if (want.ordered.Load() || got.ordered.Load()) && (wanted[key] == nil || found[key] == nil) && (d.defaults || !all[key].Default) {
			has := map[bool]string{false: "nothing", true: "an entry"}
			d.add(joinPath(path, key), has[wanted[key] != nil], has[found[key] != nil], joinPath(path, key)+" is in only one of the two")
			continue
		}
		d.values(joinPath(path, key), wanted[key], found[key])
	}
	if want.ordered.Load() || got.ordered.Load() {
		if !slices.Equal(sharedKeys(want, found), sharedKeys(got, wanted)) {
			d.add(path, "one order", "another", path+" is in another order")
		}
	}
}

// show gives one side of a change.
func show(n Node) string {
	if n.Kind() == Scalar {
		return clip(n.Scalar())
	}
	return n.describe()
}

func sharedKeys(v *value, other map[string]*value) []string {
	var keys []string
	for _, f := range v.Fields {
		if other[f.Key] != nil {
			keys = append(keys, f.Key)
		}
	}
	return keys
}

// canonical gives all the ways to write one value the same text.
func canonical(text string) string {
	if number, err := parseNumber(text); err == nil {
		return number.RatString()
	}
	if truth, ok := parseBool(text); ok {
		return strconv.FormatBool(truth)
	}
	if duration, err := time.ParseDuration(text); err == nil {
		return duration.String()
	}
	return text
}
