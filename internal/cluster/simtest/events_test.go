package simtest

import "time"

// event is something that will happen.
type event struct {
	// on is the process that must be running for it to happen, if any.
	on *process
	do func()
}

// due is when an event happens, counted from epoch. Of two at one time, the one that was added first comes first.
type due struct {
	at          time.Duration
	order, slot uint32
}

func (a due) before(b due) bool { return a.at < b.at || a.at == b.at && a.order < b.order }

// events is a binary heap. It is the hottest code of a seed, so its items hold no pointers and it does without container/heap.
type events struct {
	heap  []due
	slots []event
	free  []uint32
	added uint32
}

func (q *events) push(at time.Duration, e event) {
	if len(q.free) == 0 {
		q.free, q.slots = append(q.free, uint32(len(q.slots))), append(q.slots, event{})
	}
	q.added++
	item := due{at, q.added, q.free[len(q.free)-1]}
	q.free, q.slots[item.slot] = q.free[:len(q.free)-1], e
	i := len(q.heap)
	q.heap = append(q.heap, item)
	for ; i > 0 && item.before(q.heap[(i-1)/2]); i = (i - 1) / 2 {
		q.heap[i] = q.heap[(i-1)/2]
	}
	q.heap[i] = item
}

func (q *events) pop() (due, event) {
	first, n := q.heap[0], len(q.heap)-1
	last, i := q.heap[n], 0
	for child := 1; child < n; i, child = child, 2*child+1 {
		if child+1 < n && q.heap[child+1].before(q.heap[child]) {
			child++
		}
		if last.before(q.heap[child]) {
			break
		}
		q.heap[i] = q.heap[child]
	}
	q.heap[i] = last
	q.heap, q.free = q.heap[:n], append(q.free, first.slot)
	return first, q.slots[first.slot]
}

func (s *sim) after(d time.Duration, on *process, do func()) {
	s.events.push(s.elapsed+max(d, 0), event{on, do})
}

func (s *sim) every(d time.Duration, do func()) {
	var again func()
	again = func() {
		do()
		s.after(d, nil, again)
	}
	s.after(d, nil, again)
}

func (s *sim) setTime(elapsed time.Duration) { s.elapsed, s.now = elapsed, epoch.Add(elapsed) }

func (s *sim) step() {
	when, e := s.events.pop()
	s.setTime(when.at)
	s.steps++
	s.trace = mix(s.trace + uint64(when.order) ^ uint64(when.at))
	switch p := e.on; {
	case p == nil:
		e.do()
	case p.dead:
	case p.frozen():
		s.after(p.frozenUntil.Sub(s.now), p, e.do)
	case p.machine.starved && s.elapsed%throttlePeriod >= throttleQuota:
		s.after(throttlePeriod-s.elapsed%throttlePeriod, p, e.do)
	default:
		p.cpu += eventCost
		e.do()
		p.stepped()
	}
}

func (s *sim) run(d time.Duration) {
	end := s.elapsed + d
	for s.events.heap[0].at <= end {
		s.step()
	}
	s.setTime(end)
}
