package packed

// Mask lists the parts of a packed value that name a shard, and so differ from one grid to the next.
type Mask struct {
	// Handles has the offsets of the entities, and Timers those of the IDs and shards of the timers.
	Handles, Timers []int
}

// timerName is the size of a timer's ID and shard, which follow the tick in which it is due.
const timerName = 10

// MaskOf returns the mask of a type.
func MaskOf(t *Type) *Mask {
	m := &Mask{}
	m.add(t, 0)
	return m
}

func (m *Mask) add(t *Type, at int) {
	switch {
	case t.Kind == Entity:
		m.Handles = append(m.Handles, at)
	case t.isTimer():
		m.Timers = append(m.Timers, at+t.PackedSize-timerName)
	case t.Kind == Struct:
		for _, f := range t.Fields {
			m.add(f.Type, at+f.PackedOffset)
		}
	case t.Kind == Array || t.Kind == List:
		first := at + t.PackedSize - t.Len*t.Elem.PackedSize
		for i := range t.Len {
			m.add(t.Elem, first+i*t.Elem.PackedSize)
		}
	}
}

// isTimer knows a signal's timer by its fields, since layouts have no kind for it.
func (t *Type) isTimer() bool {
	return t.Kind == Struct && len(t.Fields) == 3 && t.String() == "{due uint64, id uint64, shard uint16}"
}

// Clear zeroes the masked parts of a value.
func (m *Mask) Clear(value []byte) {
	for _, at := range m.Handles {
		clear(value[at : at+8])
	}
	m.ClearTimers(value)
}

// ClearTimers leaves of each timer only the tick in which it is due.
func (m *Mask) ClearTimers(value []byte) {
	for _, at := range m.Timers {
		clear(value[at : at+timerName])
	}
}
