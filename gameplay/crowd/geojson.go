package crowd

import (
	"strconv"
	"strings"

	"github.com/throng-sim/throng/gameplay/internal/geomap"
	"github.com/throng-sim/throng/shard"
)

func (n *network) readMap(c *shard.Config, section shard.Node) error {
	features, err := geomap.ReadLines(c, section)
	if err != nil {
		return err
	}
	for _, f := range features {
		l := Lane{Name: f.Tag("name")}
		width, err := strconv.ParseFloat(strings.Replace(strings.TrimRight(f.Tag("width"), " m"), ",", ".", 1), 64)
		if err == nil && width > 0 && width <= maxWidth {
			l.Width = width
		}
		for _, key := range []string{"one_way", "oneway:foot"} { // Plain "oneway" is for vehicles.
			l.OneWay = l.OneWay || f.Tag(key) == "yes" || f.Tag(key) == "true" || f.Tag(key) == "1"
		}
		for _, l.Points = range f.Lines {
			if err := n.add(l, false, func(err error) error { return f.Errorf("%w", err) }); err != nil {
				return err
			}
		}
	}
	return nil
}
