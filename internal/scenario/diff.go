package scenario

import (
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

// Diff lists how the meaning of got differs from that of want, in lines such as "seed is 2,
// not 1". Formatting, comments and the names and places of files do not count, and neither does
// a default that only one build has. Both worlds should have been built, so that their files are read.
func Diff(want, got *Scenario) []string {
	d := differ{want: want.contents(), got: got.contents()}
	d.compare("simulation", want.Simulation, got.Simulation)
	if len(d.lines) > 0 {
		return d.lines
	}
	d.compare("seed", want.Seed, got.Seed)
	d.compare("tick_rate", want.TickRate, got.TickRate)
	d.compare("world.size", want.World.Size, got.World.Size)
	d.compare("world.wrap", want.World.Wrap, got.World.Wrap)
	d.compare("world.shards", want.World.Shards, got.World.Shards)
	d.compare("world.margin", want.World.Margin, got.World.Margin)
	partition := map[bool]string{false: "grid", true: "keyed"}
	d.compare("world.partition", partition[want.World.Keyed], partition[got.World.Keyed])
	d.mappings("", want.root, got.root)
	for _, path := range slices.Sorted(maps.Keys(d.want)) {
		if hash, ok := d.got[path]; ok && hash != d.want[path] {
			d.add("the file %s has other content", path)
		}
	}
	if extra := len(d.lines) - maxDifferences; extra > 0 {
		return append(d.lines[:maxDifferences], fmt.Sprintf("and %d more", extra))
	}
	return d.lines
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

// differ collects the lines of a Diff. want and got hold the hash of each file that the two scenarios name, by path.
type differ struct {
	want, got map[string]string
	lines     []string
}

func (d *differ) add(format string, args ...any) {
	d.lines = append(d.lines, fmt.Sprintf(format, args...))
}

func (d *differ) compare(path string, want, got any) {
	if want != got {
		commas := strings.NewReplacer(" ", ", ")
		d.add("%s is %s, not %s", path, commas.Replace(fmt.Sprint(got)), commas.Replace(fmt.Sprint(want)))
	}
}

func (d *differ) values(path string, want, got *value) {
	w, g := Node{value: want}, Node{value: got}
	switch {
	case !w.Present() && !g.Present():
	case !w.Present() && got.Default, !g.Present() && want.Default:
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
			d.add("%s is %s, not %s", path, clip(got.Text), clip(want.Text))
		}
	default:
		d.add("%s is %s, not %s", path, g.describe(), w.describe())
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
		if (want.ordered.Load() || got.ordered.Load()) && (wanted[key] == nil || found[key] == nil) && !all[key].Default {
			d.add("%s is in only one of the two", joinPath(path, key))
			continue
		}
		d.values(joinPath(path, key), wanted[key], found[key])
	}
	if want.ordered.Load() || got.ordered.Load() {
		if !slices.Equal(sharedKeys(want, found), sharedKeys(got, wanted)) {
			d.add("%s is in another order", path)
		}
	}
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
