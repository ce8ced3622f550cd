// Package checkpoint reads and writes what a node keeps besides its log: the file of each
// shard in a checkpoint, backups, the segments of an archive, and the identity of a data folder.
//
// Every file starts with eight letters that tell its kind, a format version and a checksum
// of both. Frames follow, each a length, that many bytes and a checksum of the two.
package checkpoint

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"

	"google.golang.org/protobuf/proto"
)

// The formats that this build writes, and the highest that it reads.
const (
	// Version is that of checkpoint files, packs, and an archive's segments and scenarios.
	Version = 1
	// BackupVersion is that of the backup of a world whose scenario has been revised, or with inputs of several schemas. Any other has version 1.
	BackupVersion = 2
	// FolderVersion is that of a data folder, and stands in its identity. Version 1 has no packs.
	FolderVersion = 2
)

// The ways in which a file can be unreadable.
var (
	ErrDamaged     = errors.New("damaged")
	ErrNewerFormat = errors.New("written in a newer format than this build reads")
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

const (
	preambleBytes = 16
	maxFrameBytes = math.MaxUint32 - 1<<20
)

func appendPreamble(dst []byte, magic string, version uint32) []byte {
	start := len(dst)
	dst = binary.LittleEndian.AppendUint32(append(dst, magic...), version)
	return binary.LittleEndian.AppendUint32(dst, crc32.Checksum(dst[start:], castagnoli))
}

// checkPreamble trusts the version only under its checksum, so that a flipped bit does not pass for a newer format.
func checkPreamble(data []byte, magic, noun string, highest uint32) error {
	if len(data) < preambleBytes || string(data[:8]) != magic {
		return fmt.Errorf("%w, or not a Throng %s", ErrDamaged, noun)
	}
	if crc32.Checksum(data[:12], castagnoli) != binary.LittleEndian.Uint32(data[12:]) {
		return errChecksum
	}
	if version := binary.LittleEndian.Uint32(data[8:]); version > highest {
		return fmt.Errorf("%w (%d, not %d)", ErrNewerFormat, version, highest)
	}
	return nil
}

var (
	errChecksum  = fmt.Errorf("%w: a checksum does not match", ErrDamaged)
	errTruncated = fmt.Errorf("%w: it ends too soon", ErrDamaged)
	errTrailing  = fmt.Errorf("%w: it goes on past its end", ErrDamaged)
)

func appendFrame(dst, body []byte) []byte {
	start := len(dst)
	dst = append(binary.LittleEndian.AppendUint32(dst, uint32(len(body))), body...)
	return binary.LittleEndian.AppendUint32(dst, crc32.Checksum(dst[start:], castagnoli))
}

// writeFrame is like appendFrame, but does not copy the body.
func writeFrame(w io.Writer, body []byte) error {
	length := binary.LittleEndian.AppendUint32(nil, uint32(len(body)))
	sum := crc32.Update(crc32.Checksum(length, castagnoli), castagnoli, body)
	for _, data := range [][]byte{length, body, binary.LittleEndian.AppendUint32(nil, sum)} {
		if _, err := w.Write(data); err != nil {
			return err
		}
	}
	return nil
}

func appendMessage(dst []byte, m proto.Message) ([]byte, error) {
	body, err := proto.MarshalOptions{Deterministic: true}.Marshal(m)
	return appendFrame(dst, body), err
}

// cutFrame returns the body of the first frame, and what follows it.
func cutFrame(data []byte) (body, rest []byte, err error) {
	if len(data) < 8 || uint64(binary.LittleEndian.Uint32(data)) > uint64(len(data)-8) {
		return nil, nil, errTruncated
	}
	end := 4 + int(binary.LittleEndian.Uint32(data))
	if crc32.Checksum(data[:end], castagnoli) != binary.LittleEndian.Uint32(data[end:]) {
		return nil, nil, errChecksum
	}
	return data[4:end], data[end+4:], nil
}

func cutMessage(data []byte, m proto.Message) (rest []byte, err error) {
	body, rest, err := cutFrame(data)
	if err != nil {
		return nil, err
	}
	if err := proto.Unmarshal(body, m); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return rest, nil
}

// readFrame returns a whole frame. Memory grows with what is there, not with what the length claims.
func readFrame(r io.Reader) ([]byte, error) {
	var frame bytes.Buffer
	_, err := io.CopyN(&frame, r, 4)
	if err == nil {
		_, err = io.CopyN(&frame, r, int64(binary.LittleEndian.Uint32(frame.Bytes()))+4)
	}
	if errors.Is(err, io.EOF) {
		return nil, errTruncated
	}
	return frame.Bytes(), unreadable(err)
}

// unreadable words a reader's error like the others here, which all complete "the file is".
func unreadable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("unreadable: %w", err)
}
