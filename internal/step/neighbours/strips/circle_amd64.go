//go:build !purego

package strips

import "golang.org/x/sys/cpu"

var hasAVX2 = cpu.X86.HasAVX2 && cpu.X86.HasBMI2 && cpu.X86.HasPOPCNT

// setBits lists, for each byte, the numbers of its set bits.
var setBits = func() (table [1 << block][block]byte) {
	for mask := range table {
		n := 0
		for bit := range byte(block) {
			table[mask][n] = bit
			n += mask >> bit & 1
		}
	}
	return table
}()

// Collect finds the next hits, in order, and returns how many.
func (c *Circle) Collect(hits *Hits) int {
	if !hasAVX2 {
		return c.collectPortable(hits)
	}
	return collectAVX2(c, hits, &setBits)
}

//go:noescape
func collectAVX2(c *Circle, hits *Hits, setBits *[1 << block][block]byte) int
