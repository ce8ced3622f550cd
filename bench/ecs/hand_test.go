package ecs

type (
	position struct{ X, Y float64 }
	velocity struct{ X, Y float64 }
)

type handle struct{ index, generation uint32 }

type handSlot struct {
	generation uint32
	table      uint32 // 0 has a position, 1 a velocity too
	row        uint32
}

type handTable struct {
	handles    []handle
	positions  []position
	velocities []velocity
}

// hand is what one would write by hand for entities that have a position and may have a velocity.
type hand struct {
	slots  []handSlot
	free   []uint32
	tables [2]handTable
}

func (h *hand) create(p position, v velocity) handle {
	var index uint32
	if n := len(h.free) - 1; n >= 0 {
		index, h.free = h.free[n], h.free[:n]
	} else {
		index = uint32(len(h.slots))
		h.slots = append(h.slots, handSlot{generation: 1})
	}
	s, t := &h.slots[index], &h.tables[1]
	s.table, s.row = 1, uint32(len(t.handles))
	e := handle{index, s.generation}
	t.handles, t.positions, t.velocities = append(t.handles, e), append(t.positions, p), append(t.velocities, v)
	return e
}

func (h *hand) position(e handle) *position {
	s := &h.slots[e.index]
	if s.generation != e.generation {
		return nil
	}
	return &h.tables[s.table].positions[s.row]
}

func (h *hand) swapRemove(s handSlot) {
	t := &h.tables[s.table]
	last := len(t.handles) - 1
	moved := t.handles[last]
	t.handles[s.row], t.positions[s.row] = moved, t.positions[last]
	t.handles, t.positions = t.handles[:last], t.positions[:last]
	if s.table == 1 {
		t.velocities[s.row] = t.velocities[last]
		t.velocities = t.velocities[:last]
	}
	h.slots[moved.index].row = s.row
}

func (h *hand) destroy(e handle) {
	s := &h.slots[e.index]
	if s.generation != e.generation {
		return
	}
	h.swapRemove(*s)
	s.generation++
	h.free = append(h.free, e.index)
}

func (h *hand) removeVelocity(e handle) {
	s := &h.slots[e.index]
	if s.generation != e.generation || s.table != 1 {
		return
	}
	t := &h.tables[0]
	t.handles, t.positions = append(t.handles, e), append(t.positions, h.tables[1].positions[s.row])
	h.swapRemove(*s)
	s.table, s.row = 0, uint32(len(t.handles)-1)
}

func (h *hand) addVelocity(e handle, v velocity) {
	s := &h.slots[e.index]
	if s.generation != e.generation || s.table != 0 {
		return
	}
	t := &h.tables[1]
	t.handles, t.positions = append(t.handles, e), append(t.positions, h.tables[0].positions[s.row])
	t.velocities = append(t.velocities, v)
	h.swapRemove(*s)
	s.table, s.row = 1, uint32(len(t.handles)-1)
}
