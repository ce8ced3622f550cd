package ecs

import (
	"fmt"
	"reflect"
	"unicode/utf8"
	"unsafe"

	"github.com/throng-sim/throng/internal/packed"
)

// Text is a string of bounded length that is plain data. A is the byte array that stores it, so
// Text[[32]byte] holds up to 32 bytes. Texts compare with ==, and clients see them as strings.
type Text[A any] struct {
	n     packed.TextLen
	store A
}

// NewText returns a text that holds s, cut to fit.
func NewText[A any](s string) Text[A] {
	var t Text[A]
	t.Set(s)
	return t
}

// Set stores s and reports whether all of it fitted. If not, it is cut between two characters.
func (t *Text[A]) Set(s string) bool {
	store := elements[byte](&t.store)
	n := min(len(s), len(store))
	for n > 0 && n < len(s) && !utf8.RuneStart(s[n]) {
		n--
	}
	clear(store[copy(store, s[:n]):])
	t.n = packed.TextLen(n)
	return n == len(s)
}

// String returns a copy of the text.
func (t Text[A]) String() string { return string(t.Bytes()) }

// Bytes returns the text in place, without allocating.
func (t *Text[A]) Bytes() []byte { return elements[byte](&t.store)[:t.n:t.n] }

// Is reports whether the text equals s.
func (t *Text[A]) Is(s string) bool { return string(t.Bytes()) == s }

// Len returns the length in bytes.
func (t Text[A]) Len() int { return int(t.n) }

// Cap returns the most bytes that the text can hold.
func (t Text[A]) Cap() int { return int(unsafe.Sizeof(t.store)) }

// List is a list of bounded length that is plain data if T is. A is the array that stores it, so
// List[Item, [8]Item] holds up to 8 items. Lists compare with ==, and clients see them as arrays.
type List[T, A any] struct {
	n     packed.ListLen
	store A
}

// Len returns the number of items.
func (l *List[T, A]) Len() int { return int(l.n) }

// Cap returns the most items that the list can hold.
func (l *List[T, A]) Cap() int { return len(elements[T](&l.store)) }

// Items returns the items in place.
func (l *List[T, A]) Items() []T { return elements[T](&l.store)[:l.n:l.n] }

// String prints the items like a slice.
func (l List[T, A]) String() string { return fmt.Sprint(l.Items()) }

// Append adds an item, or reports false if the list is full.
func (l *List[T, A]) Append(item T) bool {
	store := elements[T](&l.store)
	if int(l.n) == len(store) {
		return false
	}
	store[l.n] = item
	l.n++
	return true
}

// Delete removes item i and keeps the order of the rest.
func (l *List[T, A]) Delete(i int) {
	items := l.Items()
	copy(items[i:], items[i+1:])
	l.Truncate(len(items) - 1)
}

// Truncate keeps the first n items. It panics if there are fewer.
func (l *List[T, A]) Truncate(n int) {
	clear(l.Items()[n:])
	l.n = packed.ListLen(n)
}

// elements returns an array as a slice. Go's constraints cannot say "an array of T of any length",
// so that is checked here.
func elements[T, A any](store *A) []T {
	array := reflect.TypeFor[A]()
	if array.Kind() != reflect.Array || array.Elem() != reflect.TypeFor[T]() || array.Len() > 1<<16-1 {
		panic(misuse("a Text or List is stored in %s: use an array of at most 65535 %s", array, reflect.TypeFor[T]()))
	}
	// SAFETY: A is an array of that many T.
	return unsafe.Slice((*T)(unsafe.Pointer(store)), array.Len())
}
