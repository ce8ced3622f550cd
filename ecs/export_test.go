package ecs

// ExhaustFreeSlots puts every free slot at its last generation.
func ExhaustFreeSlots(w *World) {
	for _, i := range w.free {
		w.slots[i] = maxGeneration<<generationShift | slotFree
	}
}

// Footprint returns the number of slots, and of chunks that hold memory.
func Footprint(w *World) (slots, chunks int) { return len(w.slots), len(w.chunks) - len(w.freeChunks) }
