package textfile

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"
)

func inUTF16(text string, order binary.AppendByteOrder) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		out = order.AppendUint16(out, unit)
	}
	return string(out)
}

func TestEveryWayToSaveGivesTheSameText(t *testing.T) {
	const clean = "name: Zoë 🐜 \ufffd\n\nseed: 1"
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	for name, raw := range map[string]string{
		"clean":               clean,
		"mark":                "\ufeff" + clean,
		"two marks":           "\ufeff\ufeff" + clean,
		"CRLF":                crlf,
		"CRLF converted more": strings.ReplaceAll(clean, "\n", "\r\r\n"),
		"CR":                  strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16 LE":           inUTF16("\ufeff"+crlf, binary.LittleEndian),
		"UTF-16 BE":           inUTF16("\ufeff"+crlf, binary.BigEndian),
		"UTF-16, two marks":   inUTF16("\ufeff\ufeff"+crlf, binary.LittleEndian),
		"UTF-16 LE, no mark":  inUTF16(crlf, binary.LittleEndian),
		"UTF-16 BE, no mark":  inUTF16(crlf, binary.BigEndian),
	} {
		if got, err := Normalize("f", []byte(raw)); err != nil || string(got) != clean {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestOtherEncodingsAreRefused(t *testing.T) {
	for raw, want := range map[string]string{
		"ab\nZo\xeb":            "f:2: is not valid UTF-8",
		"\x1f\x8b\x08\x00":      "f is compressed with gzip: unpack it first",
		"PK\x03\x04\x14\x00":    "f is compressed with zip",
		"ab\n\ncd\x00":          "f:3: has a zero byte",
		"\xff\xfea\x00b":        "f:1: is not valid UTF-8 or UTF-16",
		"\xff\xfe\x00\xd8a\x00": "f:1: is not valid UTF-8 or UTF-16",
		"a\x00\n\x00\x00\xdc":   "f:2: is not valid UTF-8 or UTF-16",
		"\ufeffZo\xeb":          "f:1: is not valid UTF-8",
	} {
		if _, err := Normalize("f", []byte(raw)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", raw, err, want)
		}
	}
}

func TestReadIsBounded(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "é b.txt")
	if err := os.WriteFile(path, []byte(strings.Repeat("a", 1025)), 0o600); err != nil {
		t.Fatal(err)
	}
	if text, err := Read(path, 1025); err != nil || len(text) != 1025 {
		t.Errorf("at the limit: %d bytes, %v", len(text), err)
	}
	for path, want := range map[string]string{path: "limit of 1 KiB", dir: "is a folder", path + "x": "cannot read"} {
		if _, err := Read(path, 1024); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}

func FuzzNormalize(f *testing.F) {
	f.Add([]byte("\xff\xfea\x00\r\x00\n\x00"))
	f.Add([]byte("a\r\n/* b */"))
	f.Fuzz(func(t *testing.T, raw []byte) {
		text, err := Normalize("f", raw)
		if err == nil && (!utf8.Valid(text) || strings.ContainsAny(string(text), "\r\x00")) {
			t.Errorf("%q became %q", raw, text)
		}
	})
}
