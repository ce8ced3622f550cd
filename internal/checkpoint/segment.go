package checkpoint

import (
	"encoding/binary"
	"fmt"

	"google.golang.org/protobuf/proto"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

const (
	segmentMagic  = "THRONGLG"
	scenarioMagic = "THRONGSC"
)

// EncodeSegment makes a segment of an archive's log: a backup's header, compressed and without files.
func EncodeSegment(h *throngv1.BackupHeader) ([]byte, error) {
	body, err := proto.MarshalOptions{Deterministic: true}.Marshal(h)
	return compress(segmentMagic, body), err
}

// DecodeSegment checks and reads what [EncodeSegment] made.
func DecodeSegment(file []byte) (*throngv1.BackupHeader, error) {
	body, err := decompress(segmentMagic, "segment", file)
	if err != nil {
		return nil, err
	}
	h := &throngv1.BackupHeader{}
	if err := proto.Unmarshal(body, h); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	if !consistent(h) || h.Until == nil || h.Until.Tick != h.Sealed {
		return nil, errContradiction
	}
	return h, nil
}

// EncodeScenario makes the file in which an archive keeps a scenario for all segments that have it.
func EncodeScenario(scenario []byte) []byte { return compress(scenarioMagic, scenario) }

// DecodeScenario checks and reads what [EncodeScenario] made.
func DecodeScenario(file []byte) ([]byte, error) { return decompress(scenarioMagic, "scenario", file) }

func compress(magic string, body []byte) []byte {
	size := binary.LittleEndian.AppendUint64(nil, uint64(len(body)))
	return appendFrame(appendPreamble(nil, magic, Version), encoder().EncodeAll(body, size))
}

func decompress(magic, noun string, file []byte) ([]byte, error) {
	if err := checkPreamble(file, magic, noun, Version); err != nil {
		return nil, err
	}
	frame, rest, err := cutFrame(file[preambleBytes:])
	switch {
	case err != nil:
		return nil, err
	case len(rest) > 0:
		return nil, errTrailing
	case len(frame) < 8:
		return nil, errTruncated
	}
	return unpack(frame[8:], binary.LittleEndian.Uint64(frame))
}
