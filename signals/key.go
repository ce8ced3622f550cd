package signals

import "github.com/throng-sim/throng/internal/step/signalqueue"

// Key is an address that is known before its entity exists, such as a player's name or a
// number. It is plain data of 16 bytes, and compares with ==. The zero Key is no key.
type Key struct{ raw signalqueue.Key }

// NumberKey returns the key of a number.
func NumberKey(n uint64) Key { return Key{signalqueue.NumberKey(n)} }

// NameKey returns the key of a name, which it hashes: keep the key rather than the name where
// speed matters. A number in plain decimal gives the key of that number.
func NameKey(name string) Key { return Key{signalqueue.NameKey(name)} }

// IsZero reports whether k is no key.
func (k Key) IsZero() bool { return k.raw.High == 0 }

// String returns the number of a key, or the hash of its name.
func (k Key) String() string { return k.raw.String() }
