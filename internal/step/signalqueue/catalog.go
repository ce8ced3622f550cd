package signalqueue

import (
	"fmt"
	"math"
	"reflect"

	"github.com/throng-sim/throng/internal/base/suggest"
	"github.com/throng-sim/throng/internal/packed"
)

// Catalog numbers the payload types of one sort of message.
type Catalog struct {
	// Noun names the sort in errors.
	Noun  string
	Kinds []Kind

	byName map[string]int
	byType map[reflect.Type][]int
}

// Kind is a name with its payload type. Several names may share a type.
type Kind struct {
	Name   string
	Go     reflect.Type
	Layout *packed.Type
}

// Add appends a kind.
func (c *Catalog) Add(name string, payload reflect.Type) error {
	layout, err := packed.Of(payload)
	_, taken := c.byName[name]
	switch {
	case err != nil:
		return fmt.Errorf("%s %q: %w", c.Noun, name, err)
	case layout.PackedSize > MaxPayload:
		return fmt.Errorf("%s %q has %d bytes; the limit is %d", c.Noun, name, layout.PackedSize, MaxPayload)
	case taken:
		return fmt.Errorf("%s %q is registered twice", c.Noun, name)
	case len(c.Kinds) == math.MaxUint16:
		return fmt.Errorf("%s %q is one more than the limit of %d names", c.Noun, name, math.MaxUint16)
	}
	if c.byName == nil {
		c.byName, c.byType = map[string]int{}, map[reflect.Type][]int{}
	}
	c.byName[name], c.byType[payload] = len(c.Kinds), append(c.byType[payload], len(c.Kinds))
	c.Kinds = append(c.Kinds, Kind{name, payload, layout})
	return nil
}

// Named returns the number of a name.
func (c *Catalog) Named(name string) (int, error) {
	if i, ok := c.byName[name]; ok {
		return i, nil
	}
	names := make([]string, len(c.Kinds))
	for i, kind := range c.Kinds {
		names[i] = kind.Name
	}
	return 0, fmt.Errorf("no %s is named %q; %s", c.Noun, name, suggest.Hint(name, names))
}

// Find returns the number of the kind with this payload type and, unless it is empty, this name.
// A mistake here is one in the program, so it panics.
func (c *Catalog) Find(payload reflect.Type, name string) int {
	if name != "" {
		i, err := c.Named(name)
		if err == nil && c.Kinds[i].Go != payload {
			err = fmt.Errorf("%s %q carries %s, not %s", c.Noun, name, c.Kinds[i].Go, payload)
		}
		if err != nil {
			panic(err)
		}
		return i
	}
	found := c.byType[payload]
	if len(found) == 0 {
		panic(fmt.Errorf("type %s is not registered as a %s: register it before the world starts", payload, c.Noun))
	}
	if len(found) > 1 {
		panic(fmt.Errorf("type %s is registered as %s %q and as %q: ask for one by name",
			payload, c.Noun, c.Kinds[found[0]].Name, c.Kinds[found[1]].Name))
	}
	return found[0]
}

// HasType reports whether any kind has this payload type.
func (c *Catalog) HasType(payload reflect.Type) bool { return len(c.byType[payload]) > 0 }
