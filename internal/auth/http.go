package auth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"connectrpc.com/connect"
)

// Authenticate lets through the requests with a valid bearer token, with the caller in
// their context. It refuses the others before their body is read.
func (a *Authority) Authenticate(next http.Handler) http.Handler {
	refusals := connect.NewErrorWriter()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		claims, err := a.Verify(bearer(r.Header))
		if err != nil {
			w.Header().Set("WWW-Authenticate", "Bearer")
			_ = refusals.Write(w, r, Refusal(err))
			return
		}
		next.ServeHTTP(w, r.WithContext(WithCaller(r.Context(), claims)))
	})
}

// Refusal gives an error of Verify the code that tells a client what to do next.
func Refusal(err error) *connect.Error {
	switch {
	case errors.Is(err, ErrNoWorld):
		return connect.NewError(connect.CodeUnavailable, err)
	case errors.Is(err, ErrOtherSession):
		return connect.NewError(connect.CodeAborted, err)
	}
	return connect.NewError(connect.CodeUnauthenticated, err)
}

// Restrict is Authenticate for a handler that only callers with a role may use.
func (a *Authority) Restrict(role Role, next http.Handler) http.Handler {
	refusals := connect.NewErrorWriter()
	return a.Authenticate(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := Require(r.Context(), role); err != nil {
			_ = refusals.Write(w, r, err)
			return
		}
		next.ServeHTTP(w, r)
	}))
}

// Require returns a permission-denied error unless the caller may act in the role.
func Require(ctx context.Context, role Role) error {
	if caller := Caller(ctx); !caller.Allows(role) {
		return connect.NewError(connect.CodePermissionDenied, fmt.Errorf("this needs the role %s, and the token has the role %s", role, caller.Role))
	}
	return nil
}

func bearer(header http.Header) string {
	value := header.Get("Authorization")
	if scheme, token, ok := strings.Cut(value, " "); ok && strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return value
}
