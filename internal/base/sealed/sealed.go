// Package sealed lets a public type carry a part that only this module can reach, with the compiler
// checking every use.
//
// The public type embeds a [Box] through a lower-case alias, so neither the field nor the box's one
// method is in its API. Only [Open] can call that method, and other modules cannot import it.
package sealed

// Box holds the part.
type Box[T any] struct{ part T } //nolint:unused // Open reads it.

func (b *Box[T]) open() *T { return &b.part } //nolint:unused // Open calls it through Holder.

// Holder is a type that embeds a Box.
type Holder[T any] interface{ open() *T }

// Open returns the part.
func Open[T any](h Holder[T]) *T { return h.open() }
