package ecs

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// Executor runs parallel work.
type Executor interface {
	// Run calls fn(0) to fn(n-1), in any order and on any goroutines, and returns when all have
	// returned. The calling goroutine takes part, and fn may call Run.
	//
	// A call of fn may wait for others that have started. So while the caller of Run waits, it must
	// not take on the work of any other Run.
	Run(n int, fn func(i int))
}

// Workers returns an executor that gives each Run up to n goroutines, the caller's included.
// Zero means GOMAXPROCS.
func Workers(n int) Executor { return workers(n) }

type workers int

type job struct {
	n    int
	fn   func(int)
	next atomic.Int64
	done sync.WaitGroup
	help func()
}

var jobs = sync.Pool{New: func() any {
	j := &job{}
	j.help = func() {
		defer j.done.Done()
		j.work()
	}
	return j
}}

func (j *job) work() {
	for i := int(j.next.Add(1)) - 1; i < j.n; i = int(j.next.Add(1)) - 1 {
		j.fn(i)
	}
}

func (limit workers) Run(n int, fn func(int)) {
	if limit <= 0 {
		limit = workers(runtime.GOMAXPROCS(0))
	}
	j := jobs.Get().(*job)
	j.n, j.fn = n, fn
	j.next.Store(0)
	for range min(n, int(limit)) - 1 {
		j.done.Add(1)
		go j.help()
	}
	j.work()
	j.done.Wait()
	j.fn = nil
	jobs.Put(j)
}

// turnOrder gives turns to tasks that run side by side. They start in order, and one that needs an entity
// handle waits for the turn: until all before it have finished. Handles thus come out as if the
// tasks had run one by one. The first unfinished task never waits, so there is no deadlock.
type turnOrder struct {
	started atomic.Int64
	mu      sync.Mutex
	moved   sync.Cond
	done    []bool
	turn    int // all tasks before it have finished
}

func (r *turnOrder) reset(tasks int) {
	r.started.Store(0)
	r.moved.L, r.turn = &r.mu, 0
	r.done = extend(r.done[:0], tasks)
}

func (r *turnOrder) start() int { return int(r.started.Add(1)) - 1 }

func (r *turnOrder) finish(task int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.done[task] = true; r.turn < len(r.done) && r.done[r.turn]; {
		r.turn++
	}
	r.moved.Broadcast()
}

func (r *turnOrder) await(task int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.turn < task {
		r.moved.Wait()
	}
}

func (ctx *Context) awaitTurn() {
	if ctx.hasTurn {
		return
	}
	for task := ctx; task != nil; task = task.parent {
		if task.turns != nil {
			task.turns.await(task.turn)
		}
	}
	ctx.hasTurn = true
}

// finishTask is deferred by each task. It keeps a panic for whoever started the task.
func (ctx *Context) finishTask() {
	if r := recover(); r != nil {
		ctx.failure = asPanicError(ctx.proc, r)
	}
	if ctx.turns != nil {
		ctx.turns.finish(ctx.turn)
	}
}

// section is a processor's running parallel loop.
type section struct {
	turns turnOrder
	tasks []Context
	run   func(int)

	numbered func(*Context, int)
	chunked  func(*Context, Chunk)
	query    *Query
	spans    []span
}

// Parallel calls fn for each chunk that [Query.Chunks] would yield, on several workers, and returns
// when all are done. Each call must use the context that it is given, and write only to its own
// chunk. Commands and collectors come out as if the chunks had been visited in order.
//
// It panics if q writes a shared fragment or its processor a resource, unless that type is
// [Concurrent]. A closure that is made anew for each call allocates: make fn in the builder.
func (q *Query) Parallel(ctx *Context, fn func(ctx *Context, c Chunk)) {
	if q.serial != nil {
		panic(q.serial.notParallel())
	}
	if ctx.parent != nil {
		q.each(ctx, func(c Chunk) bool { fn(ctx, c); return true })
		return
	}
	q.enter(ctx)
	if ctx.mayRestructure() {
		q.world.lock()
		defer q.leave()
	}
	s := ctx.newSection()
	s.query, s.chunked, s.spans = q, fn, s.spans[:0]
	q.spans(func(part span) bool {
		s.spans = append(s.spans, part)
		return true
	})
	s.start(ctx, len(s.spans))
}

// Parallel calls fn(0) to fn(n-1) as tasks, under the rules of [Query.Parallel], for work that is
// not split by chunk. Each task has a command buffer, so give it a good deal to do.
func (ctx *Context) Parallel(n int, fn func(ctx *Context, i int)) {
	if ctx.parent != nil {
		for i := range n {
			fn(ctx, i)
		}
		return
	}
	if ctx.mayRestructure() {
		ctx.world.lock()
		defer ctx.world.unlock()
	}
	s := ctx.newSection()
	s.query, s.numbered = nil, fn
	s.start(ctx, n)
}

func (ctx *Context) newSection() *section {
	if ctx.buffer == nil {
		ctx.output()
	}
	if t := ctx.proc.serial; t != nil {
		panic(t.notParallel())
	}
	s := &ctx.proc.section
	if s.run == nil {
		s.run = s.runNext
	}
	return s
}

func (s *section) start(ctx *Context, n int) {
	if n <= 0 {
		return
	}
	s.turns.reset(n)
	s.tasks = extend(s.tasks[:0], n)
	for i := range s.tasks {
		task := &s.tasks[i]
		*task = *ctx
		task.parent, task.turns, task.turn, task.hasTurn = ctx, &s.turns, i, false
		task.buffer = ctx.proc.nextBuffer()
	}
	ctx.buffer = nil
	if n == 1 {
		s.run(0)
	} else {
		ctx.world.config.Executor.Run(n, s.run)
	}
	ctx.buffer = ctx.proc.nextBuffer()
	for i := range s.tasks {
		s.tasks[i].buffer = nil
	}
	for i := range s.tasks {
		if err := s.tasks[i].failure; err != nil {
			panic(err)
		}
	}
}

// runNext runs the first task that has not started, whichever number the executor chose.
func (s *section) runNext(int) {
	i := s.turns.start()
	ctx := &s.tasks[i]
	defer ctx.finishTask()
	if s.query == nil {
		s.numbered(ctx, i)
		return
	}
	s.query.visit(ctx, s.spans[i], func(c Chunk) bool { s.chunked(ctx, c); return true })
}
