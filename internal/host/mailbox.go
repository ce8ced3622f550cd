package host

import "github.com/asynkron/protoactor-go/actor"

// mailbox is a shard actor's. It waits to be run by the pool, where Proto.Actor's own would start a
// goroutine, ignoring the worker count and waking a thread for every shard in every round.
//
// It needs no lock. The host posts only while no mailbox runs, and all else is posted from within the
// mailbox's own run. So it fits in two cache lines where the default takes seven, which matters to a node
// with thousands of idle shards.
type mailbox struct {
	invoker actor.MessageInvoker
	// ready is the host's list of the mailboxes that have messages, and listed says that this one is on it.
	ready  *[]*mailbox
	listed bool

	messages []posted
	next     int
	first    [1]posted // backs messages, of which there is rarely more than one
}

type posted struct {
	message any
	system  bool
}

func (m *mailbox) RegisterHandlers(invoker actor.MessageInvoker, _ actor.Dispatcher) {
	m.invoker, m.messages = invoker, m.first[:0]
}

func (m *mailbox) Start()                        {}
func (m *mailbox) UserMessageCount() int         { return len(m.messages) - m.next }
func (m *mailbox) PostUserMessage(message any)   { m.post(posted{message, false}) }
func (m *mailbox) PostSystemMessage(message any) { m.post(posted{message, true}) }

func (m *mailbox) post(p posted) {
	switch p.message.(type) {
	case *actor.SuspendMailbox, *actor.ResumeMailbox:
		return // The supervisor has decided before the next message is taken.
	}
	m.messages = append(m.messages, p)
	if !m.listed {
		m.listed, *m.ready = true, append(*m.ready, m)
	}
}

func (m *mailbox) run() {
	for ; m.next < len(m.messages); m.next++ {
		m.invoke(m.messages[m.next])
	}
	m.first[0] = posted{}
	m.messages, m.next, m.listed = m.first[:0], 0, false
}

func (m *mailbox) invoke(p posted) {
	defer func() {
		if reason := recover(); reason != nil {
			m.invoker.EscalateFailure(reason, p.message)
		}
	}()
	if p.system {
		m.invoker.InvokeSystemMessage(p.message)
	} else {
		m.invoker.InvokeUserMessage(p.message)
	}
}
