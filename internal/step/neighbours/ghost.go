// Package neighbours holds what a shard knows of its surroundings: the ghosts that other shards
// have sent it, and the indexes that answer neighbour queries.
package neighbours

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/packed"
)

// Format is how a world's ghosts are encoded. Ghosts lie end to end in byte slices:
//
//	 0  size of the ghost          14  position: X, Y, Z
//	 4  entity                     38  a bit for each visible element that it has,
//	12  the shard that owns it         then the packed values of those elements,
//	                                   and last its identity, in a world with those
type Format struct {
	// Visible lists the elements that ghosts carry.
	Visible []Element
	// Identified is set in a world with identities.
	Identified bool
}

// Element is a visible fragment or tag.
type Element struct {
	ID     int
	Layout *packed.Type
}

const ghostHeader = 38

var le = binary.LittleEndian

// NewFormat returns the format for a schema.
func NewFormat(elements []contract.Element) *Format {
	f := &Format{}
	for id, e := range elements {
		if e.Visible {
			f.Visible = append(f.Visible, Element{id, e.Type})
		}
	}
	return f
}

func maskSize(elements int) int { return (elements + 7) / 8 }

// Ghost is the copy of one entity.
type Ghost []byte

// FirstGhost returns the ghost at the start of a run.
func FirstGhost(run []byte) Ghost { return run[:le.Uint32(run)] }

// Entity returns the entity that the ghost stands for.
func (g Ghost) Entity() uint64 { return le.Uint64(g[4:]) }

// Owner returns the shard that holds the entity in the tick for which the ghost was sent.
func (g Ghost) Owner() int { return int(le.Uint16(g[12:])) }

// Identity returns the entity's identity. The format must have those.
func (g Ghost) Identity() uint64 { return le.Uint64(g[len(g)-8:]) }

func (g Ghost) coordinate(axis int) float64 { return math.Float64frombits(le.Uint64(g[14+8*axis:])) }

func (g Ghost) has(visible int) bool { return g[ghostHeader+visible/8]>>(visible%8)&1 != 0 }

// Value returns the packed value of a visible element that the ghost has, or its position for a negative number.
func (f *Format) Value(g Ghost, visible int) []byte {
	if visible < 0 {
		return g[14:ghostHeader]
	}
	at := ghostHeader + maskSize(len(f.Visible))
	for i, e := range f.Visible[:visible] {
		if g.has(i) {
			at += e.Layout.PackedSize
		}
	}
	return g[at:]
}

// Encode returns the ghost of one row, in a buffer that it reuses.
func (f *Format) Encode(buffer []byte, c *Chunk, row, owner int) Ghost {
	g := append(buffer[:0], make([]byte, ghostHeader+maskSize(len(f.Visible)))...)
	le.PutUint64(g[4:], c.Entities[row])
	le.PutUint16(g[12:], uint16(owner))
	for axis, v := range c.Positions[row] {
		le.PutUint64(g[14+8*axis:], math.Float64bits(v))
	}
	for i, column := range c.Visible {
		if column.Base != nil {
			g[ghostHeader+i/8] |= 1 << (i % 8)
			g = f.Visible[i].Layout.Pack(g, column.at(row))
		}
	}
	if f.Identified {
		g = le.AppendUint64(g, c.Identities[row])
	}
	le.PutUint32(g, uint32(len(g)))
	return g
}

// Rewrite checks ghosts that were stored with elements of the given sizes, and returns them in
// this format. Convert maps a stored element and value to current ones, or to a negative number.
func (f *Format) Rewrite(run []byte, sizes []int, convert func(int, []byte) (int, []byte, error)) ([]byte, error) {
	damaged := errors.New("a stored ghost is damaged")
	out := make([]byte, 0, len(run))
	values := make([][]byte, len(f.Visible))
	for len(run) > 0 {
		header := ghostHeader + maskSize(len(sizes))
		if len(run) < header || uint64(le.Uint32(run)) > uint64(len(run)) || int(le.Uint32(run)) < header {
			return nil, damaged
		}
		g, start := FirstGhost(run), len(out)
		run = run[len(g):]
		if math.IsNaN(g.coordinate(0)-g.coordinate(0)) || math.IsNaN(g.coordinate(1)-g.coordinate(1)) {
			return nil, damaged
		}
		out = append(append(out, g[:ghostHeader]...), make([]byte, maskSize(len(f.Visible)))...)
		clear(values)
		rest := g[header:]
		for i, size := range sizes {
			if !g.has(i) {
				continue
			}
			if len(rest) < size {
				return nil, damaged
			}
			now, value, err := convert(i, rest[:size])
			if err != nil {
				return nil, err
			}
			rest = rest[size:]
			if now >= 0 {
				out[start+ghostHeader+now/8] |= 1 << (now % 8)
				values[now] = value
			}
		}
		for _, value := range values {
			out = append(out, value...)
		}
		switch {
		case f.Identified && len(rest) == 8:
			out = append(out, rest...)
		case f.Identified: // The world has just got identities, and this ghost is about to be sent again.
			out = le.AppendUint64(out, g.Entity())
		}
		le.PutUint32(out[start:], uint32(len(out)-start))
	}
	return out, nil
}
