package crowd

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/throng-sim/throng/gameplay/internal/geomap"
	"github.com/throng-sim/throng/shard"
)

// readMap returns the lines of the section's map. With ignoreAccess, all of them may be walked.
func readMap(c *shard.Config, section shard.Node, ignoreAccess bool) (lines []*line, err error) {
	features, err := geomap.ReadLines(c, section)
	for _, f := range features {
		l := line{Lane: Lane{Name: f.Tag("name")}, blame: func(err error) error { return f.Errorf("%w", err) }}
		forward, backward := true, !slices.Contains(yes, f.Tag("one_way")) && !slices.Contains(yes, f.Tag("oneway:foot"))
		if !c.FirstRelease() {
			forward, backward = directions(f)
			l.names, l.layer, l.floor = names(f), layer(f), f.Tag("level")
			l.barred = !forward && !backward || !ignoreAccess && !walkable(f)
		}
		l.Width, l.OneWay = width(f), forward != backward
		for i, points := range f.Lines {
			l := l
			l.Points, l.altitudes = points, f.Altitudes[i]
			if c.FirstRelease() {
				l.altitudes = nil
			} else if !forward {
				slices.Reverse(l.Points)
				slices.Reverse(l.altitudes)
			}
			lines = append(lines, &l)
		}
	}
	return lines, err
}

// What follows are the tags of OpenStreetMap. A map is full of others, and of free text in these.

var (
	yes      = []string{"yes", "true", "1"}
	no       = []string{"no", "false", "0"}
	reversed = []string{"-1", "reverse"}
	// refusals are the values of an access tag that keep out the public on foot.
	refusals = []string{"no", "false", "0", "private", "use_sidepath", "agricultural", "forestry", "delivery", "military", "emergency"}
	// closedHighways are the values of "highway" that are closed to walkers in every country.
	closedHighways = []string{"motorway", "motorway_link", "busway", "bus_guideway", "raceway", "abandoned", "razed"}
	// otherThings are the keys of lines that are no ways, unless they have "highway" too.
	otherThings = []string{"waterway", "railway", "aerialway", "aeroway", "barrier", "power", "boundary", "natural", "landuse", "building"}
)

// hasTag reports whether a tag has one of some values, in any capitals.
func hasTag(f geomap.Feature, key string, values ...string) bool {
	return slices.ContainsFunc(f.Tags(key), func(value string) bool {
		return slices.Contains(values, strings.ToLower(strings.TrimSpace(value)))
	})
}

// isSet reports whether a tag says anything but no.
func isSet(f geomap.Feature, key string) bool { return f.Tag(key) != "" && !hasTag(f, key, no...) }

// walkable reports whether a line is a way that people may walk on. The most specific tag decides.
func walkable(f geomap.Feature) bool {
	if f.Tag("highway") == "" && !hasTag(f, "railway", "platform") &&
		(slices.ContainsFunc(otherThings, func(key string) bool { return isSet(f, key) }) || hasTag(f, "route", "ferry") || hasTag(f, "man_made", "pipeline")) {
		return false
	}
	if hasTag(f, "highway", "construction", "proposed") { // Its other tags are about the way to come.
		return false
	}
	for _, key := range []string{"foot", "access:foot"} {
		if f.Tag(key) != "" && !hasTag(f, key, "unknown") {
			return !hasTag(f, key, refusals...)
		}
	}
	return !hasTag(f, "access", refusals...) && !hasTag(f, "highway", closedHighways...) && !hasTag(f, "motorroad", yes...)
}

// directions reports whether a way may be walked in the order of its points, and against it.
func directions(f geomap.Feature) (forward, backward bool) {
	keys := []string{"one_way", "oneway:foot", "foot:oneway"}
	if f.Tag("oneway:foot") == "" && hasTag(f, "highway", "steps", "via_ferrata") {
		keys = append(keys, "oneway") // Where vehicles can go, it is for them.
	}
	forward = !hasTag(f, "foot:forward", refusals...) && !hasTag(f, "conveying", "backward")
	backward = !hasTag(f, "foot:backward", refusals...) && !hasTag(f, "conveying", "forward")
	for _, key := range keys {
		forward, backward = forward && !hasTag(f, key, reversed...), backward && !hasTag(f, key, yes...)
	}
	return forward, backward
}

// names returns all that a way is called. OpenStreetMap puts a semicolon between two names.
func names(f geomap.Feature) (all []string) {
	for _, name := range f.Tags("name") {
		all = append(all, name)
		for part := range strings.SplitSeq(name, ";") {
			if part = strings.TrimSpace(part); part != "" && strings.Contains(name, ";") {
				all = append(all, part)
			}
		}
	}
	return all
}

// layer tells ways that pass over and under each other apart. The ground is 0.
func layer(f geomap.Feature) int {
	if n, err := strconv.Atoi(f.Tag("layer")); err == nil {
		return n
	}
	switch {
	case isSet(f, "bridge"):
		return 1
	case isSet(f, "tunnel") && !hasTag(f, "tunnel", "building_passage"):
		return -1
	}
	return 0
}

// width returns the narrowest width that a way is given, or zero.
func width(f geomap.Feature) float64 {
	for _, key := range []string{"width", "est_width"} {
		least := math.Inf(1)
		for _, text := range f.Tags(key) {
			if w := metres(text); w > 0 && w <= maxWidth {
				least = min(least, w)
			}
		}
		if least <= maxWidth {
			return least
		}
	}
	return 0
}

const foot, inch = 0.3048, 0.0254

var (
	feetAndInches = regexp.MustCompile(`^(?:([\d.]+)')? *(?:([\d.]+)")?$`)
	numberAndUnit = regexp.MustCompile(`^(.*?) *([a-z]*)$`)
	unitLengths   = map[string]float64{
		"": 1, "m": 1, "metre": 1, "metres": 1, "meter": 1, "meters": 1, "cm": 0.01, "km": 1000,
		"ft": foot, "feet": foot, "foot": foot, "in": inch, "mi": 1609.344,
	}
)

// metres reads a length such as 4.5, "4,5 m", "10 ft" or 6'6". Anything else is zero.
func metres(text string) float64 {
	number := func(text string) float64 {
		n, _ := strconv.ParseFloat(text, 64)
		return n
	}
	text = strings.Replace(strings.ToLower(strings.TrimSpace(text)), ",", ".", 1)
	if m := feetAndInches.FindStringSubmatch(text); m != nil {
		return float64(number(m[1])*foot) + float64(number(m[2])*inch)
	}
	if m := numberAndUnit.FindStringSubmatch(text); m != nil {
		return number(m[1]) * unitLengths[m[2]]
	}
	return 0
}
