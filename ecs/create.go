package ecs

// Create makes an entity from a bundle.
func (w *World) Create(b *Bundle) Entity {
	b = w.registry.own(b)
	if w.locks != 0 {
		w.refuse("create", b)
	}
	e := w.store.slots.allocate(slotReserved)
	w.build(e, b)
	w.finish()
	return e
}

// Reserve returns a handle for an entity that does not exist yet, so that others can refer to it.
// Follow it with [World.Build], or give it back with [World.Destroy].
func (w *World) Reserve() Entity {
	w.needUnlocked("reserve an entity")
	return w.store.slots.allocate(slotReserved)
}

// Build makes a reserved entity from a bundle. It panics if e is not reserved.
func (w *World) Build(e Entity, b *Bundle) {
	b = w.registry.own(b)
	if w.locks != 0 {
		w.refuse("build", b)
	}
	if state := w.State(e); state != Reserved {
		panic(misuse("cannot build entity %s, which is %s: build a handle from Reserve, once", e, state))
	}
	w.build(e, b)
	w.finish()
}

// CreateBatch makes n entities from a bundle. If fill is not nil it is called for each chunk of
// them, with the number that came before, to set their values through [Accessor.Of] and to note
// their handles. Observers wait until all are filled in.
func (w *World) CreateBatch(b *Bundle, n int, fill func(c Chunk, first int)) {
	b = w.registry.own(b)
	if w.locks != 0 {
		w.refuse("create", b)
	}
	if n <= 0 {
		return
	}
	w.store.slots.needRoom(n)
	t := w.birthplace(b)
	for done := 0; done < n; {
		s := w.store.push(t, n-done)
		w.store.slots.allocateRows(s.entities(), s.chunk.slot|slot(s.lo))
		w.initialize(s, b)
		if w.ids.enabled() {
			w.identify(s)
		}
		if fill != nil {
			w.fill(s, done, fill)
		}
		done += s.len()
	}
	w.finish()
}

func (w *World) fill(s span, first int, fill func(Chunk, int)) {
	w.lock()
	defer w.unlock()
	fill(w.store.chunkOf(s, nil), first)
}

func (w *World) build(e Entity, b *Bundle) {
	if w.ids.enabled() {
		w.buildIdentified(e, b)
		return
	}
	s := w.store.push(w.store.destination(w.store.archetypeOf(b.shape), nil, b.shared), 1)
	c := s.chunk
	c.entities[s.lo] = e
	w.store.slots.natives[e.Index()] = slot(e).generation() | c.slot | slot(s.lo)
	if !b.shape.basic || len(b.sparse) > 0 || len(w.observers.queries) > 0 {
		w.initialize(s, b)
		return
	}
	for i := range c.columns {
		col := &c.columns[i]
		copyPlain(col.at(s.lo), b.columns[i].ptr, col.size)
	}
	w.store.count++
}

// initialize gives new entities their values.
func (w *World) initialize(s span, b *Bundle) {
	w.store.count += s.len()
	w.assign(s, b, s.lo == 0)
	for _, t := range b.shape.types {
		w.observers.note(w.store.types[t.ID].onAdd, s.entities()...)
	}
}

// assign copies a bundle's values to rows whose archetype fits it. Chunk fragments are set only
// if these rows opened the chunk.
func (w *World) assign(s span, b *Bundle, opened bool) {
	c := s.chunk
	for i := range b.columns {
		v := &b.columns[i]
		state := w.store.types[v.typ.ID]
		v.fill(state.pointer(c, s.lo), s.len())
		state.cells[c.id].version, c.watched = w.store.version, 0
	}
	for i := 0; opened && i < len(b.chunked); i++ {
		b.chunked[i].fill(w.store.types[b.chunked[i].typ.ID].base(c.id), 1)
	}
	for i := range b.sparse {
		v := &b.sparse[i]
		for row := s.lo; row < s.hi; row++ {
			if !c.has(v.typ, row) {
				w.observers.note(w.store.state(v.typ).onAdd, c.entities[row])
			}
			v.fill(w.store.addSparse(c, row, v.typ), 1)
		}
	}
}
