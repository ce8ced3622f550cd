package signalqueue

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strconv"
)

// Key is a name or number in fixed size. High is 0 for no key, 1 for a number, and has its top bit set for a name.
type Key struct{ High, Low uint64 }

// NumberKey returns the key of a number.
func NumberKey(n uint64) Key { return Key{1, n} }

// NameKey returns the key of a name. A number in plain decimal is the key of that number.
// Players choose names, so the hash is one for which nobody can find a collision.
func NameKey(name string) Key {
	if n, ok := decimal(name); ok {
		return NumberKey(n)
	}
	sum := sha256.Sum256([]byte(name))
	return Key{binary.LittleEndian.Uint64(sum[:]) | 1<<63, binary.LittleEndian.Uint64(sum[8:])}
}

func decimal(s string) (uint64, bool) {
	if s == "" || len(s) > 20 || s[0] == '0' && len(s) > 1 {
		return 0, false
	}
	for i := range len(s) {
		if s[i] < '0' || s[i] > '9' {
			return 0, false
		}
	}
	n, err := strconv.ParseUint(s, 10, 64)
	return n, err == nil
}

// Hash spreads keys evenly. It picks home shards, so it can never change.
func (k Key) Hash() uint64 { return Mix(k.fold()) }

func (k Key) fold() uint64 { return k.Low ^ k.High*0x9E3779B97F4A7C15 }

// Home returns the shard that a key belongs to.
func (k Key) Home(shards int) int { return int((k.Hash() >> 32) * uint64(shards) >> 32) }

// String returns a number key's number, or a name key's hash.
func (k Key) String() string {
	switch k.High {
	case 0:
		return "(no key)"
	case 1:
		return strconv.FormatUint(k.Low, 10)
	}
	return fmt.Sprintf("#%016x%016x", k.High, k.Low)
}

// Mix is a bijection that scatters nearby numbers.
func Mix(z uint64) uint64 {
	z = (z ^ z>>30) * 0xBF58476D1CE4E5B9
	z = (z ^ z>>27) * 0x94D049BB133111EB
	return z ^ z>>31
}
