package server

import (
	"net/http"
	"time"
)

// stallTime is how long a caller may take over one write of a response.
const stallTime = time.Minute

// limitStalls ends a response whose reader has stopped. A backup would otherwise keep its place for good.
func limitStalls(next http.Handler, patience time.Duration) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(&deadlineWriter{w, http.NewResponseController(w), patience}, r)
	})
}

type deadlineWriter struct {
	http.ResponseWriter
	control  *http.ResponseController
	patience time.Duration
}

// limit sets a deadline, and returns what lifts it. Both fail only on a connection that has ended, and so will the write.
func (w *deadlineWriter) limit() (lift func()) {
	_ = w.control.SetWriteDeadline(time.Now().Add(w.patience))
	return func() { _ = w.control.SetWriteDeadline(time.Time{}) }
}

func (w *deadlineWriter) Write(data []byte) (int, error) {
	defer w.limit()()
	return w.ResponseWriter.Write(data)
}

func (w *deadlineWriter) Flush() {
	defer w.limit()()
	_ = w.control.Flush() // The next write reports a failure.
}
