package strips

import "slices"

// block is how many items the kernel tests at once.
const block = 8

// Coordinates are those of some sorted items, each axis by itself, with room for a block past the end.
type Coordinates struct{ X, Y []float64 }

// Resize makes them so many, of any value.
func (c *Coordinates) Resize(n int) {
	c.X, c.Y = slices.Grow(c.X[:0], n+block)[:n], slices.Grow(c.Y[:0], n+block)[:n]
}

// Set copies them from the items.
func (c *Coordinates) Set(items []Item) {
	c.Resize(len(items))
	xs, ys := c.X[:len(items)], c.Y[:len(items)]
	for i := range items {
		xs[i], ys[i] = items[i].X, items[i].Y
	}
}

// Hits holds the places of some items.
type Hits [128]int32

// Circle is a search of a window for the items whose squared distance from (X, Y) is at most Limit.
//
// Whether a candidate is inside is close to random, and so is the length of a strip. A branch on either
// costs more than the arithmetic. So the hits of all strips are collected first, without one on each item.
type Circle struct {
	*Coordinates
	Window
	X, Y, Limit float64
	// strip is the place in Starts of the next one. The current one is left from from to end.
	strip, from, end int
}

// Done reports whether all hits have been collected.
func (c *Circle) Done() bool { return c.from >= c.end && c.strip+c.Width >= len(c.Starts) }

// collectPortable is Collect without vector instructions.
func (c *Circle) collectPortable(hits *Hits) (n int) {
	xs, ys := c.Coordinates.X, c.Coordinates.Y
	for !c.Done() && n <= len(hits)-block {
		if c.from >= c.end {
			c.from, c.end, c.strip = int(c.Starts[c.strip]), int(c.Starts[c.strip+c.Width]), c.strip+c.Step
			continue
		}
		for at := c.from; at < min(c.from+block, c.end); at++ {
			dx, dy := xs[at]-c.X, ys[at]-c.Y
			hits[n] = int32(at)
			inside := 0
			if float64(dx*dx)+float64(dy*dy) <= c.Limit {
				inside = 1
			}
			n += inside
		}
		c.from += block
	}
	return n
}
