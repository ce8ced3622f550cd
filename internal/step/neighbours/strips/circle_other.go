//go:build !amd64 || purego

package strips

// Collect finds the next hits, in order, and returns how many.
func (c *Circle) Collect(hits *Hits) int { return c.collectPortable(hits) }
