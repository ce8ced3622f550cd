package contract

import throngv1 "github.com/throng-sim/throng/proto/throng/v1"

// Explainer is a View that can run the simulation's explainers and overlays. It never panics, and what it returns may be kept.
type Explainer interface {
	// Explain returns what the simulation says about an entity on this shard.
	Explain(entity uint64) *throngv1.Explanation
	// Overlays draws a room, or the open world, within a box that is empty or X0, Y0, X1, Y1.
	// It returns nil if the simulation has no overlay.
	Overlays(room Room, box []float64) *throngv1.Explanation
}
