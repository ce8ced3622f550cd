package shard

import (
	"encoding/json"
	"fmt"
	"reflect"
	"sync"
	"unsafe"

	"github.com/cespare/xxhash/v2"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/step/ecsaccess"
)

// numbering is a list of names that the state refers to by their places.
type numbering struct {
	names  []string
	digest uint64
	// numbers finds a name. It is built by the first migration that needs it.
	numbers func() map[string]int
	// uses, if set, finds the numbers in one value of a fragment.
	uses    func(value unsafe.Pointer, use func(int))
	element ecs.TypeID
}

// Numbering declares a list of names that the state refers to by their places in it, such as kinds of item.
// Every saved shard carries the list, so that a [Migration] can map old numbers to new ones.
// An empty name is a number that is not in use, and a repeated one maps to its first place. Do not change the slice afterwards.
//
// Builds whose lists differ have different schemas, and do not run one world side by side.
func (c *Config) Numbering(name string, names []string) {
	c.register(func(p *program) error { return p.legend.addNumbering(name, &numbering{names: names}) })
}

// LongNumbering is like [Config.Numbering], for a list that is too long to store with every shard, and that only
// the registered fragment T refers to. A shard stores the names whose numbers uses reports. Uses must only read.
func LongNumbering[T any](c *Config, name string, names []string, uses func(value *T, use func(number int))) {
	c.register(func(p *program) error {
		info, ok := ecs.TypeOf[T](p.registry)
		if !ok || info.Kind == ecs.KindResource {
			return fmt.Errorf("numbering %q is used by %s, which is not a registered fragment", name, reflect.TypeFor[T]())
		}
		// SAFETY: the element is a T.
		erased := func(value unsafe.Pointer, use func(int)) { uses((*T)(value), use) }
		return p.legend.addNumbering(name, &numbering{names: names, uses: erased, element: info.ID})
	})
}

// FirstRelease reports whether the hooks run only to find out what the numbers in a world of the first release stand for,
// which stored no numberings. A package that has since come to number things differently must then number them as it did.
func (c *Config) FirstRelease() bool {
	legend := &c.program().legend
	legend.askedRelease = true
	return legend.firstRelease
}

// Remember stores a value with every saved shard, as JSON, for [Migration.Recall]. It is for what was read from the
// scenario and has shaped the state. A program in which it differs migrates the shards that it loads.
func (c *Config) Remember(name string, value any) {
	c.register(func(p *program) error {
		data, err := json.Marshal(value)
		if err != nil {
			return fmt.Errorf("cannot remember %q: %w", name, err)
		}
		return p.legend.addValue(name, data)
	})
}

func (n *numbering) seal() {
	digest := xxhash.New()
	var length [4]byte
	for _, name := range n.names {
		le.PutUint32(length[:], uint32(len(name)))
		_, _ = digest.Write(length[:]) // A hash never fails.
		_, _ = digest.WriteString(name)
	}
	n.digest = digest.Sum64()
	n.numbers = sync.OnceValue(func() map[string]int {
		numbers := make(map[string]int, len(n.names))
		for i := len(n.names) - 1; i >= 0; i-- { // Of equal names, the first wins.
			numbers[n.names[i]] = i
		}
		delete(numbers, "")
		return numbers
	})
}

// markUsed sets the bits of the numbers that a world's entities refer to.
func (n *numbering) markUsed(used []uint64, store ecsaccess.Store) {
	use := func(number int) {
		if uint(number) < uint(len(n.names)) {
			used[number/64] |= 1 << (number % 64)
		}
	}
	for _, c := range store.AppendChunks(nil) {
		if !c.Has(n.element) {
			continue
		}
		for row := range c.Entities() {
			if value := c.Value(n.element, row); value != nil {
				n.uses(value, use)
			}
		}
	}
}

// Renumbering maps the numbers of a saved shard to those of this program, by name.
type Renumbering struct {
	old storedNumbering
	now *numbering // nil if this program has no such list
}

// storedNumbering is a numbering as a saved shard has it: all of its names, or those in use.
type storedNumbering struct {
	digest uint64
	names  []string
	used   map[int]string
}

// Changed reports whether the two lists differ.
func (r Renumbering) Changed() bool {
	if r.now == nil {
		return r.old.digest != 0
	}
	return r.old.digest != r.now.digest
}

// Name returns what an old number stood for, or "" if nothing.
func (r Renumbering) Name(old int) string {
	if uint(old) < uint(len(r.old.names)) {
		return r.old.names[old]
	}
	return r.old.used[old]
}

// New returns the number that an old one has become, or 0 and false if its name is gone.
func (r Renumbering) New(old int) (int, bool) {
	switch {
	case r.now == nil:
		return 0, false
	case !r.Changed() && uint(old) < uint(len(r.now.names)) && r.now.names[old] != "":
		return old, true
	}
	number, ok := r.now.numbers()[r.Name(old)]
	return number, ok
}
