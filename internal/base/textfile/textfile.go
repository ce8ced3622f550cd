// Package textfile reads text files as people save them: in UTF-8 or UTF-16, with or
// without a byte-order mark, and with any kind of line ending.
package textfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"unicode/utf16"
	"unicode/utf8"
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
	if order := utf16Order(raw); order != nil {
		var err error
		if raw, err = fromUTF16(raw, order); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	text := bytes.TrimLeft(raw, "\ufeff")
	if len(text) == 0 {
		return nil, nil
	}
	text = collapseReturns(text)
	text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	line := 0
	for content := range bytes.Lines(text) {
		line++
		if bytes.IndexByte(content, 0) >= 0 {
			return nil, fmt.Errorf("%s:%d: has a zero byte, so it is not text in UTF-8 or UTF-16", name, line)
		}
		if !utf8.Valid(content) {
			return nil, fmt.Errorf("%s:%d: is not valid UTF-8; save the file as UTF-8", name, line)
		}
	}
	return text, nil
}

// collapseReturns drops the carriage returns before each line feed.
func collapseReturns(text []byte) []byte {
	out := make([]byte, 0, len(text))
	for line := range bytes.Lines(text) {
		body, ended := bytes.CutSuffix(line, []byte("\n"))
		if ended {
			out = append(append(out, bytes.TrimRight(body, "\r")...), '\n')
		} else {
			out = append(out, body...)
		}
	}
	return out
}

// utf16Order tells UTF-16 by its mark or, lacking one, by the zero half of a first ASCII letter.
func utf16Order(raw []byte) binary.ByteOrder {
	switch {
	case len(raw) < 2:
		return nil
	case raw[0] == 0xff && raw[1] == 0xfe, raw[0] != 0 && raw[1] == 0:
		return binary.LittleEndian
	case raw[0] == 0xfe && raw[1] == 0xff, raw[0] == 0 && raw[1] != 0:
		return binary.BigEndian
	}
	return nil
}

func fromUTF16(raw []byte, order binary.ByteOrder) ([]byte, error) {
	if len(raw)%2 != 0 {
		return nil, errors.New("looks like UTF-16, but ends in the middle of a character")
	}
	out := make([]byte, 0, len(raw)/2)
	for i := 0; i < len(raw); i += 2 {
		r := rune(order.Uint16(raw[i:]))
		if utf16.IsSurrogate(r) {
			var low rune
			i += 2
			if i < len(raw) {
				low = rune(order.Uint16(raw[i:]))
			}
			r = utf16.DecodeRune(r, low)
			if r == utf8.RuneError {
				return nil, fmt.Errorf("line %d is not valid UTF-16", 1+bytes.Count(out, []byte("\n")))
			}
		}
		out = utf8.AppendRune(out, r)
	}
	return out, nil
}
