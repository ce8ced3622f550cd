package server

import (
	"encoding/base64"
	"io"
	"net/http"
	"strings"
)

const (
	webType     = "application/grpc-web"
	webTextType = webType + "-text"
)

// acceptWebText serves gRPC-Web's text form, which is the binary one in base64. The gRPC
// project's browser client streams in no other.
func acceptWebText(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		codec, isText := strings.CutPrefix(r.Header.Get("Content-Type"), webTextType)
		if !isText {
			next.ServeHTTP(w, r)
			return
		}
		r = r.Clone(r.Context())
		r.Header.Set("Content-Type", webType+codec)
		r.ContentLength = -1
		r.Body = struct {
			io.Reader
			io.Closer
		}{base64.NewDecoder(base64.StdEncoding, r.Body), r.Body}
		out := &textWriter{ResponseWriter: w}
		defer out.pad()
		next.ServeHTTP(out, r)
	})
}

type textWriter struct {
	http.ResponseWriter
	// encoder is nil after padding.
	encoder io.WriteCloser
}

func (w *textWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *textWriter) WriteHeader(status int) {
	w.retype()
	w.ResponseWriter.WriteHeader(status)
}

func (w *textWriter) Write(data []byte) (int, error) {
	if w.encoder == nil {
		w.retype()
		w.encoder = base64.NewEncoder(base64.StdEncoding, w.ResponseWriter)
	}
	return w.encoder.Write(data)
}

// Flush pads first, or the last bytes of a message would wait for the next. Like any flush, it
// leaves a failure for the next write to notice.
func (w *textWriter) Flush() {
	w.pad()
	_ = http.NewResponseController(w.ResponseWriter).Flush()
}

func (w *textWriter) pad() {
	w.retype()
	if w.encoder != nil {
		_ = w.encoder.Close()
		w.encoder = nil
	}
}

func (w *textWriter) retype() {
	kind := w.Header().Get("Content-Type")
	if codec, isWeb := strings.CutPrefix(kind, webType); isWeb && !strings.HasPrefix(kind, webTextType) {
		w.Header().Set("Content-Type", webTextType+codec)
	}
}
