package signalqueue

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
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

// CheckKey refuses a text that starts as a hash does and is none. ParseKey would take it for a name.
func CheckKey(text string) error {
	if strings.HasPrefix(text, "#") && !strings.EqualFold(ParseKey(text).String(), text) {
		return errors.New(`"#" starts the hash of a name, and needs all of its 32 hex digits`)
	}
	return nil
}
