package conf

import (
	"fmt"
	"regexp"

	"github.com/throng-sim/throng/shard"
)

var validKind = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,23}$`)

// CheckKind returns an error unless a name can be that of a kind. Such a name fits an ecs.Text of 24 bytes.
func CheckKind(name string) error {
	if !validKind.MatchString(name) {
		return fmt.Errorf("the kind %q is not a letter and up to 23 more letters, digits, _ or -", name)
	}
	return nil
}

// Kinds has the names that templates give to their entities for others to look for, such as "bench".
type Kinds struct{ known map[string]bool }

// Add notes that a template has a kind.
func (k *Kinds) Add(name string) error {
	if k.known == nil {
		k.known = map[string]bool{}
	}
	k.known[name] = true
	return CheckKind(name)
}

// Read returns the kind that is written at a place. The world does not start unless it is known once the templates are compiled.
func (k *Kinds) Read(c *shard.Config, noun string, n shard.Node) (name string, err error) {
	if !n.Present() {
		return "", n.Errorf("is missing: name a %s", noun)
	}
	err = n.Decode(&name)
	c.Configure(func(*shard.Config) error {
		if !k.known[name] {
			return n.Errorf("%w", Unknown(noun, name, k.known))
		}
		return nil
	})
	return name, err
}
