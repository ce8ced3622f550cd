package signalqueue

import (
	"encoding/binary"
	"encoding/hex"
	"strings"
)

// ParseKey is NameKey for what an operator types. It also takes a hash as Key.String prints it,
// since a world does not keep the names of its keys.
func ParseKey(text string) Key {
	digits, marked := strings.CutPrefix(text, "#")
	if raw, err := hex.DecodeString(digits); marked && err == nil && len(raw) == 16 {
		if key := (Key{binary.BigEndian.Uint64(raw), binary.BigEndian.Uint64(raw[8:])}); key.High > 1 {
			return key
		}
	}
	return NameKey(text)
}
