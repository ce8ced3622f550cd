package ecs

// ExhaustFreeSlots puts every free slot at its last generation.
func ExhaustFreeSlots(w *World) {
	for _, i := range w.store.slots.free {
		w.store.slots.natives[i] = maxGeneration<<generationShift | slotFree
	}
}

// Footprint returns the number of slots, and of chunks that hold memory.
func Footprint(w *World) (slots, chunks int) {
	return len(w.store.slots.natives), len(w.store.chunks) - len(w.store.freeChunks)
}
