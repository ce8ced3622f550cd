package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/throng-sim/throng/internal/base/suggest"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/codec"
	"github.com/throng-sim/throng/replication/internal/feed"
	"github.com/throng-sim/throng/replication/internal/interest"
)

// The limits of a selection.
const (
	MaxEntities   = 4096
	MaxKeys       = 256
	MaxPlayerKeys = 16
	MaxKeyBytes   = 256
	MaxBands      = 16
	// maxCoordinate keeps squared distances finite.
	maxCoordinate = 1e100
)

// Selection is a checked throngv1.Selection. It never changes.
type Selection struct {
	fragments []bool // by index in the client's schema
	templates []bool // nil for any
	box       *interest.Box
	circle    *interest.Circle
	follow    *throngv1.Follow
	entities  []uint64
	keys      []string
	room      contract.Room // zero if it names none

	every       uint64
	bands       bands
	budget      int // in bits a tick
	maxEntities int
	// size is that of an entity with all the selected fragments.
	size struct{ packed, rounded, plain, lanes int }
}

// NewSelection checks a selection against a world. The error is for the subscriber to read.
func NewSelection(c *feed.Catalog, in *throngv1.Selection, player bool) (*Selection, error) {
	s := &Selection{
		entities: slices.Sorted(slices.Values(in.GetEntities())), keys: in.GetKeys(),
		every: max(uint64(in.GetEvery()), 1), budget: 8 * int(min(in.GetBudget(), 1<<24)), maxEntities: int(min(in.GetMaxEntities(), math.MaxInt32)),
	}
	maxKeys := MaxKeys
	if player {
		maxKeys = MaxPlayerKeys
	}
	if len(s.entities) > MaxEntities || len(s.keys) > maxKeys {
		return nil, fmt.Errorf("a selection may list %d entities and %d keys, not %d and %d", MaxEntities, maxKeys, len(s.entities), len(s.keys))
	}
	for _, key := range append([]string{in.GetFollow().GetKey()}, s.keys...) {
		if len(key) > MaxKeyBytes {
			return nil, fmt.Errorf("a key has at most %d bytes, not %d", MaxKeyBytes, len(key))
		}
	}
	room, err := c.RoomNamed(in.GetRoom())
	if err != nil {
		return nil, err
	}
	s.room = room
	if err := s.setNames(c.Client, in); err != nil {
		return nil, err
	}
	for i, selected := range s.fragments {
		if f := &c.Client.Fragments[i]; selected {
			s.size.packed += f.Type.PackedSize
			s.size.rounded += codec.RoundedSize(f)
			s.size.plain += codec.PlainSize(f)
			s.size.lanes += len(f.Lanes)
		}
	}
	if err := s.setArea(c.Client, in, player); err != nil {
		return nil, err
	}
	if err := s.setBands(in, player); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Selection) setNames(schema *codec.Schema, in *throngv1.Selection) (err error) {
	var fragments, templates []string
	for _, f := range schema.Fragments {
		fragments = append(fragments, f.Name)
	}
	for _, t := range schema.Templates {
		templates = append(templates, t.Name)
	}
	if len(in.GetFragments()) == 0 {
		s.fragments = slices.Repeat([]bool{true}, len(fragments))
	} else if s.fragments, err = pick("replicated fragment", fragments, in.GetFragments()); err != nil {
		return err
	}
	if len(in.GetTemplates()) > 0 {
		s.templates, err = pick("template", templates, in.GetTemplates())
		s.templates = append([]bool{false}, s.templates...)
	}
	return err
}

func pick(what string, all, names []string) ([]bool, error) {
	picked := make([]bool, len(all))
	for _, name := range names {
		i := slices.Index(all, name)
		if i < 0 {
			return nil, Unknown(what, name, all)
		}
		picked[i] = true
	}
	return picked, nil
}

// Unknown returns the error for a name that is not among the known ones.
func Unknown(what, name string, known []string) error {
	return fmt.Errorf("no %s is named %.64q; %s", what, name, suggest.Hint(name[:min(len(name), 64)], known))
}

func (s *Selection) setArea(schema *codec.Schema, in *throngv1.Selection, player bool) error {
	switch area := in.GetArea().(type) {
	case *throngv1.Selection_Box:
		box, err := NewBox(area.Box)
		s.box = &box
		return err
	case *throngv1.Selection_Circle:
		c := area.Circle
		if !usable(c.GetX(), c.GetY(), c.GetRadius()) || c.GetRadius() <= 0 {
			return errors.New("a circle needs a finite centre and a finite radius above zero")
		}
		space := interest.Space{Size: schema.Size, Wrap: schema.Wrap}
		x, y := space.Fold(c.GetX(), c.GetY())
		s.circle = &interest.Circle{X: x, Y: y, Radius: c.GetRadius()}
	case *throngv1.Selection_Follow:
		f := area.Follow
		if !usable(f.GetRadius()) || f.GetRadius() <= 0 {
			return errors.New("following needs a finite radius above zero")
		}
		if f.GetEntity() == 0 && f.GetKey() == "" && !player {
			return errors.New("following needs an entity or a key")
		}
		s.follow = f
	}
	return nil
}

// NewBox checks a box from outside.
func NewBox(b *throngv1.Box) (interest.Box, error) {
	box := interest.Box{MinX: b.GetMinX(), MinY: b.GetMinY(), MaxX: b.GetMaxX(), MaxY: b.GetMaxY()}
	if !usable(box.MinX, box.MinY, box.MaxX, box.MaxY) || box.MinX > box.MaxX || box.MinY > box.MaxY {
		return box, fmt.Errorf("a box needs finite corners, the least first, not (%g, %g) and (%g, %g)", box.MinX, box.MinY, box.MaxX, box.MaxY)
	}
	return box, nil
}

func (s *Selection) setBands(in *throngv1.Selection, player bool) error {
	if n := len(in.GetBands()); n > MaxBands {
		return fmt.Errorf("a selection may have %d bands, not %d", MaxBands, n)
	} else if n > 0 && in.GetArea() == nil && !player {
		return errors.New("bands need an area, to measure from its centre")
	}
	for _, b := range in.GetBands() {
		if !usable(b.GetBeyond()) || b.GetBeyond() < 0 || b.GetEvery() == 0 {
			return errors.New("a band needs a finite distance of zero or more, and a period of one tick or more")
		}
		s.bands = append(s.bands, band{b.GetBeyond(), uint64(b.GetEvery())})
	}
	slices.SortFunc(s.bands, func(a, b band) int { return cmp.Compare(a.beyond, b.beyond) })
	return nil
}

func usable(values ...float64) bool {
	return !slices.ContainsFunc(values, func(v float64) bool { return !(math.Abs(v) <= maxCoordinate) })
}

// onlyListed reports whether the selection is of listed entities alone.
func (s *Selection) onlyListed() bool {
	return len(s.entities)+len(s.keys) > 0 && s.box == nil && s.circle == nil && s.follow == nil && s.templates == nil && s.room == noRoom
}
