package checkpoint

import (
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/throng-sim/throng/internal/base/memlimit"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

const fileMagic = "THRONGCK"

// MaxStateBytes is the most that one shard may save.
const MaxStateBytes = maxFrameBytes - 1<<26

// maxRatio is the best that zstd can do: four bytes for a block of 128 KiB.
const maxRatio = 32 << 10

// The options are constants, so making these cannot fail.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
			zstd.WithEncoderCRC(false), zstd.WithWindowSize(1<<20), zstd.WithZeroFrames(true))
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(MaxStateBytes), zstd.WithDecodeAllCapLimit(true))
		return d
	})
)

// Encode makes the file of one shard in a checkpoint.
func Encode(m *throngv1.CheckpointManifest, shard int, entities uint64, state []byte) ([]byte, error) {
	if uint64(len(state)) > MaxStateBytes {
		return nil, fmt.Errorf("shard %d has %d bytes of state, and the limit is %d", shard, len(state), uint64(MaxStateBytes))
	}
	header := &throngv1.CheckpointHeader{Stamp: m.Stamp, Tick: m.Tick, Shard: uint32(shard), Entities: entities, Size: uint64(len(state))}
	file, err := appendMessage(appendPreamble(nil, fileMagic, Version), header)
	return appendFrame(file, encoder().EncodeAll(state, nil)), err
}

// Verify checks that a file is whole, and is that of this shard in this checkpoint.
func Verify(m *throngv1.CheckpointManifest, shard int, file []byte) (*throngv1.CheckpointHeader, error) {
	header, _, err := open(m, shard, file)
	return header, err
}

// Decode verifies a file and returns the state in it.
func Decode(m *throngv1.CheckpointManifest, shard int, file []byte) ([]byte, error) {
	header, packed, err := open(m, shard, file)
	if err != nil {
		return nil, err
	}
	return unpack(packed, header.Size)
}

// unpack sets memory aside for no more than the bytes could hold, whatever size they claim.
func unpack(packed []byte, size uint64) ([]byte, error) {
	if size > min(MaxStateBytes, maxRatio*uint64(len(packed))) {
		return nil, fmt.Errorf("%w: its state is not what its header says", ErrDamaged)
	}
	memlimit.Clear(int(size))
	state, err := decoder().DecodeAll(packed, make([]byte, 0, size))
	if err != nil || uint64(len(state)) != size {
		return nil, fmt.Errorf("%w: its state does not unpack", ErrDamaged)
	}
	return state, nil
}

func open(m *throngv1.CheckpointManifest, shard int, file []byte) (header *throngv1.CheckpointHeader, packed []byte, err error) {
	if err := checkPreamble(file, fileMagic, "checkpoint", Version); err != nil {
		return nil, nil, err
	}
	header = &throngv1.CheckpointHeader{}
	rest, err := cutMessage(file[preambleBytes:], header)
	if err != nil {
		return nil, nil, err
	}
	packed, rest, err = cutFrame(rest)
	switch {
	case err != nil:
		return nil, nil, err
	case len(rest) > 0:
		return nil, nil, errTrailing
	case header.Stamp != m.Stamp || header.Tick != m.Tick || int(header.Shard) != shard:
		return nil, nil, fmt.Errorf("%w: it belongs to another shard or checkpoint", ErrDamaged)
	}
	return header, packed, nil
}
