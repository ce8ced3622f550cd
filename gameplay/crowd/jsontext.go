package crowd

import (
	"bytes"
	"encoding/json"
)

// repeatedKey returns the first key that valid JSON has twice in one object, and the offset of its
// end, or else zero. The decoder would take the last value without a word.
func repeatedKey(text []byte) (key string, offset int64) {
	type level struct {
		keys    map[string]bool // nil in a list
		inValue bool
	}
	decoder, open := json.NewDecoder(bytes.NewReader(text)), []level{{}}
	decoder.UseNumber()
	for {
		token, err := decoder.Token()
		if err != nil {
			return "", 0
		}
		top := &open[len(open)-1]
		if key, ok := token.(string); ok && top.keys != nil && !top.inValue {
			if top.keys[key] {
				return key, decoder.InputOffset()
			}
			top.keys[key], top.inValue = true, true
			continue
		}
		top.inValue = false
		switch token {
		case json.Delim('{'):
			open = append(open, level{keys: map[string]bool{}})
		case json.Delim('['):
			open = append(open, level{})
		case json.Delim('}'), json.Delim(']'):
			open = open[:len(open)-1]
		}
	}
}

// featureOffset returns where a feature of a collection starts, or zero. It is only for errors.
func featureOffset(text []byte, feature int) int64 {
	decoder := json.NewDecoder(bytes.NewReader(text))
	var value json.RawMessage
	_, err := decoder.Token()
	for err == nil && feature >= 0 {
		if key, _ := decoder.Token(); key != "features" {
			err = decoder.Decode(&value)
			continue
		}
		for _, err = decoder.Token(); err == nil && feature >= 0; feature-- {
			err = decoder.Decode(&value)
		}
		return max(decoder.InputOffset()-int64(len(value)), 0)
	}
	return 0
}

func lineAt(text []byte, offset int64) int {
	return 1 + bytes.Count(text[:min(offset, int64(len(text)))], []byte("\n"))
}
