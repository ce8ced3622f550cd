package strips

// Slack is how many items past its end a slice for InCircle must have room for.
const Slack = 3

// inCirclePortable is InCircle without vector instructions.
func inCirclePortable(items []Item, x, y, limit float64) (mask uint64) {
	for i := len(items) - 1; i >= 0; i-- {
		dx, dy := items[i].X-x, items[i].Y-y
		var bit uint64
		if float64(dx*dx)+float64(dy*dy) <= limit {
			bit = 1
		}
		mask = mask<<1 | bit
	}
	return mask
}
