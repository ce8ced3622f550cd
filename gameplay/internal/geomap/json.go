package geomap

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/jsonc"
)

// A map is read into a tree, and not into structs, because the decoder would match "Type" to the member
// "type", take the last of two equal keys without a word, and forget where in the text a value was.

// value is a JSON value. The methods take nil, which is a missing one.
type value struct {
	// token is a string, a json.Number, a bool, nil, or the json.Delim that opens a list or an object.
	token json.Token
	// items are those of a list, or the members of an object, which have keys.
	items  []value
	key    string
	offset int
}

func (v *value) isNull() bool   { return v == nil || v.token == nil }
func (v *value) isList() bool   { return v != nil && v.token == json.Delim('[') }
func (v *value) isObject() bool { return v != nil && v.token == json.Delim('{') }

// get returns the member of an object that has exactly this key.
func (v *value) get(key string) *value {
	for i := 0; v.isObject() && i < len(v.items); i++ {
		if v.items[i].key == key {
			return &v.items[i]
		}
	}
	return nil
}

// member is get, but takes a key in other capitals if the exact one is missing.
func (v *value) member(key string) *value {
	found := v.get(key)
	for i := 0; found == nil && v.isObject() && i < len(v.items); i++ {
		if strings.EqualFold(v.items[i].key, key) {
			found = &v.items[i]
		}
	}
	return found
}

// fault is what is wrong at an offset of a map's text.
type fault struct {
	offset int
	cause  error
}

func faultAt(v *value, format string, args ...any) *fault {
	return &fault{v.offset, fmt.Errorf(format, args...)}
}

// strictJSON takes out comments and trailing commas, and writes null for the NaN and Infinity of Python. Lines stay as they were.
func strictJSON(text []byte) []byte {
	text = jsonc.ToJSON(text)
	strict, inString := make([]byte, 0, len(text)), false
	for i := 0; i < len(text); i++ {
		if inString && text[i] == '\\' && i+1 < len(text) {
			strict = append(strict, text[i])
			i++
		} else if text[i] == '"' {
			inString = !inString
		} else if n := nonNumberLength(text[i:]); n > 0 && !inString {
			strict = append(strict, "null"...)
			i += n - 1
			continue
		}
		strict = append(strict, text[i])
	}
	return strict
}

func nonNumberLength(text []byte) int {
	for _, word := range [...]string{"NaN", "Infinity", "-Infinity"} {
		if len(text) >= len(word) && text[0] == word[0] && string(text[:len(word)]) == word {
			return len(word)
		}
	}
	return 0
}

func parseJSON(text []byte) (*value, *fault) {
	// Only a check of the whole text tells where a mistake is.
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); ok {
		return nil, &fault{int(syntax.Offset), syntax}
	}
	decoder, root := json.NewDecoder(bytes.NewReader(text)), new(value)
	decoder.UseNumber()
	return root, root.read(decoder, 0)
}

func (v *value) read(decoder *json.Decoder, depth int) *fault {
	token, err := decoder.Token()
	v.token, v.offset = token, int(decoder.InputOffset())
	switch {
	case err != nil:
		return &fault{v.offset, err}
	case !v.isList() && !v.isObject():
		return nil
	case depth == MaxDepth:
		return faultAt(v, "lists and objects are nested more than %d deep", MaxDepth)
	}
	keys := map[string]bool{}
	for decoder.More() {
		var key string
		if v.isObject() {
			token, _ := decoder.Token() // The text is valid.
			key, _ = token.(string)
			if keys[key] {
				return &fault{int(decoder.InputOffset()), fmt.Errorf("the key %q is repeated", key)}
			}
			keys[key] = true
		}
		v.items = append(v.items, value{key: key})
		if fault := v.items[len(v.items)-1].read(decoder, depth+1); fault != nil {
			return fault
		}
	}
	if _, err := decoder.Token(); err != nil {
		return &fault{v.offset, err}
	}
	return nil
}

func lineAt(text []byte, offset int) int {
	return 1 + bytes.Count(text[:min(offset, len(text))], []byte("\n"))
}
