// Package textfile reads text files as people save them: in UTF-8 or UTF-16, with or
// without a byte-order mark, and with any kind of line ending.
package textfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns the normalised text of a file of at most limit bytes.
func Read(path string, limit int64) ([]byte, error) {
	raw, err := ReadRaw(path, limit)
	if err != nil {
		return nil, err
	}
	return Normalize(path, raw)
}

// ReadRaw returns the bytes of a file, and refuses one of more than limit bytes without holding it all.
func ReadRaw(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, cannotRead(path, err)
	}
	defer file.Close()
	tooLarge := fmt.Errorf("%s is larger than the limit of %s", path, Size(limit))
	var data bytes.Buffer
	if info, err := file.Stat(); err == nil {
		if info.IsDir() {
			return nil, fmt.Errorf("%s is a folder, not a file", path)
		}
		if info.Size() > limit {
			return nil, tooLarge
		}
		data.Grow(int(info.Size()) + bytes.MinRead)
	}
	// A pipe or a device has no size, so the read is bounded too.
	if _, err := data.ReadFrom(io.LimitReader(file, limit+1)); err != nil {
		return nil, cannotRead(path, err)
	}
	if int64(data.Len()) > limit {
		return nil, tooLarge
	}
	return data.Bytes(), nil
}

func cannotRead(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot read %s: %w", path, err)
}

// Size formats a limit in the largest binary unit that divides it.
func Size(n int64) string {
	unit := "bytes"
	for _, larger := range []string{"KiB", "MiB", "GiB"} {
		if n == 0 || n%1024 != 0 {
			break
		}
		n, unit = n/1024, larger
	}
	return fmt.Sprintf("%d %s", n, unit)
}

// Normalize returns text as UTF-8 with "\n" line endings and no byte-order mark.
// It refuses other encodings, whose letters it could only guess. name is for errors.
func Normalize(name string, raw []byte) ([]byte, error) {
	text, err := decode(name, raw)
	for _, p := range packings {
		if err != nil && bytes.HasPrefix(raw, []byte(p.magic)) {
			return nil, fmt.Errorf("%s is compressed with %s: unpack it first", name, p.name)
		}
	}
	return text, err
}

// packings are the formats that text is downloaded in, by their first bytes.
var packings = []struct{ magic, name string }{
	{"\x1f\x8b", "gzip"}, {"PK\x03\x04", "zip"}, {"BZh", "bzip2"}, {"\xfd7zXZ", "xz"}, {"\x28\xb5\x2f\xfd", "zstd"}, {"7z\xbc\xaf", "7z"},
}

func decode(name string, raw []byte) ([]byte, error) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(unmarked(raw)), raw)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	damaged := bytes.Contains(decoded, replacement) && !encodesAs(decoded, raw)
	text := lineEnding.ReplaceAllFunc(bytes.TrimLeft(decoded, "\ufeff"), func(ending []byte) []byte {
		return bytes.Repeat([]byte("\n"), cmp.Or(bytes.Count(ending, []byte("\n")), len(ending)))
	})
	line := 0
	for content := range bytes.Lines(text) {
		line++
		if bytes.IndexByte(content, 0) >= 0 {
			return nil, fmt.Errorf("%s:%d: has a zero byte, so it is not text in UTF-8 or UTF-16", name, line)
		}
		if !utf8.Valid(content) || damaged && bytes.Contains(content, replacement) {
			return nil, fmt.Errorf("%s:%d: is not valid UTF-8 or UTF-16; save the file as UTF-8", name, line)
		}
	}
	return text, nil
}

var (
	utf16LE = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	utf16BE = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
)

// replacement is what the decoder writes for broken UTF-16. A sound file may hold it too.
var replacement = []byte("\ufffd")

// encodesAs reports whether text is all that raw says after its mark, so that the decoder has replaced nothing.
func encodesAs(text, raw []byte) bool {
	return slices.ContainsFunc([]encoding.Encoding{encoding.Nop, utf16LE, utf16BE}, func(e encoding.Encoding) bool {
		again, err := e.NewEncoder().Bytes(text)
		return err == nil && bytes.HasSuffix(raw, again)
	})
}

// Any number of carriage returns and a line feed end one line. Without the line feed, each ends a line.
var lineEnding = regexp.MustCompile(`\r+\n?`)

// unmarked returns the decoder for a file without a byte-order mark. Released builds read UTF-16 without one,
// by the zero half of its first letter, and a secret file that is read in another way is another secret.
func unmarked(raw []byte) transform.Transformer {
	switch {
	case len(raw) < 2 || (raw[0] == 0) == (raw[1] == 0):
		return transform.Nop
	case raw[0] == 0:
		return utf16BE.NewDecoder()
	}
	return utf16LE.NewDecoder()
}
