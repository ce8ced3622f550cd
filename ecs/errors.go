package ecs

import (
	"fmt"
	"runtime/debug"
)

// PanicError is a panic in a processor, an observer or a command, on whichever goroutine it ran.
type PanicError struct {
	Processor string // empty if the panic belongs to none
	Value     any
	Stack     []byte
}

// Error names the processor and the cause, without the stack.
func (e *PanicError) Error() string {
	if e.Processor == "" {
		return fmt.Sprintf("panic: %v", e.Value)
	}
	return fmt.Sprintf("processor %q: %v", e.Processor, e.Value)
}

// Unwrap returns the panic's value if that is an error.
func (e *PanicError) Unwrap() error {
	err, _ := e.Value.(error)
	return err
}

// asPanicError wraps a recovered value, unless an inner task already has. Call it from the deferred
// function, while the stack still shows the panic.
func asPanicError(p *Processor, value any) *PanicError {
	if err, ok := value.(*PanicError); ok {
		return err
	}
	err := &PanicError{Value: value, Stack: debug.Stack()}
	if p != nil {
		err.Processor = p.name
	}
	return err
}

// misuse makes the value with which a programming mistake panics: one sentence, with the remedy.
func misuse(format string, args ...any) error { return fmt.Errorf("ecs: "+format, args...) }
