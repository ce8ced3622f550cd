package geomap

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// Tag returns a property as text, or "" if it is missing or null. Of a list, it returns the first item.
func (f Feature) Tag(key string) string {
	if all := f.Tags(key); len(all) > 0 {
		return all[0]
	}
	return ""
}

// Tags returns all the values of a property. OSMnx writes a list where it has merged several ways.
// The tags of OpenStreetMap are also found in the object "tags", where osmtogeojson may put them, and in GDAL's "other_tags".
func (f Feature) Tags(key string) (all []string) {
	v := f.properties.get(key)
	switch {
	case f.file.firstRelease && v.isList(): // It took a list for one value.
		return []string{fmt.Sprint(v.texts())}
	case f.file.firstRelease && v.isNull():
		return nil
	case f.file.firstRelease:
		return v.texts()
	}
	if v.isNull() {
		v = f.properties.get("tags").get(key)
	}
	if v.isNull() {
		return otherTag(f.properties.get("other_tags").text(), key)
	}
	if text := v.text(); pythonList.MatchString(text) {
		for _, item := range pythonString.FindAllString(text, -1) {
			if len(item) > 2 {
				all = append(all, item[1:len(item)-1])
			}
		}
		return all
	}
	return v.texts()
}

func (v *value) texts() (all []string) {
	items := []value{*v}
	if v.isList() {
		items = v.items
	}
	for i := range items {
		if text := items[i].text(); text != "" {
			all = append(all, text)
		}
	}
	return all
}

var (
	// pythonList matches a list of strings that has been written as text, as GeoPandas does for some formats.
	pythonList   = regexp.MustCompile(`^\[(('[^']*'|"[^"]*")(, ?)?)+\]$`)
	pythonString = regexp.MustCompile(`'[^']*'|"[^"]*"`)
	// otherTagPair matches "key"=>"value".
	otherTagPair = regexp.MustCompile(`"((?:[^"\\]|\\.)*)"=>"((?:[^"\\]|\\.)*)"`)
	unescape     = strings.NewReplacer(`\"`, `"`, `\\`, `\`)
)

func otherTag(pairs, key string) []string {
	if !strings.Contains(pairs, key) {
		return nil
	}
	for _, pair := range otherTagPair.FindAllStringSubmatch(pairs, -1) {
		if pair[1] == key && pair[2] != "" {
			return []string{unescape.Replace(pair[2])}
		}
	}
	return nil
}

// text returns a string, a boolean or a number as a person would write it, and "" for anything else.
func (v *value) text() string {
	if v == nil {
		return ""
	}
	switch token := v.token.(type) {
	case string:
		return token
	case bool:
		return strconv.FormatBool(token)
	case json.Number:
		// A whole number keeps all its digits. A table's column of floats writes 12 as 12.0.
		if n, _ := token.Float64(); strings.ContainsAny(token.String(), ".eE") && math.Abs(n) < 1e21 {
			return strconv.FormatFloat(n, 'f', -1, 64)
		}
		return token.String()
	}
	return ""
}
