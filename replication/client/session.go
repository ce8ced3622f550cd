package client

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// session keeps each input applied once when a new token brings a new session, which has no
// memory of what the old one received.
type session struct {
	// id is that of the last connection, and next that of the last token.
	id, next uint64
	// sent is the last input that a connection has carried.
	sent uint64
	// replaced is set once a token has said that the session ended after the input applied.
	replaced bool
	applied  uint64
	// settled is the last input that an earlier session has dealt with.
	settled uint64
}

// noteToken reads what a token says about its session. Checking it is left to the node.
func (s *session) noteToken(token string) {
	var claims struct {
		Session  uint64 `json:"session,string"`
		Replaced uint64 `json:"replaced,string"`
		Applied  uint64 `json:"applied,string"`
	}
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return
	}
	text, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil || json.Unmarshal(text, &claims) != nil {
		return
	}
	s.next = claims.Session
	if claims.Replaced == s.id {
		s.replaced, s.applied = true, claims.Applied
	}
}

// enterSession keeps only those pending inputs that no earlier session can have applied.
func (c *Client) enterSession() {
	old := c.session
	if old.next == old.id {
		return
	}
	last := old.sent
	if old.replaced {
		last = old.applied
	}
	c.pending = slices.DeleteFunc(c.pending, func(in *throngv1.PlayerAction) bool {
		if in.GetSequence() <= last && !old.replaced {
			c.refusals = append(c.refusals, &Error{
				Code: "aborted", Reason: "over", Sequence: in.GetSequence(), Message: "the session ended, and may or may not have applied this input",
			})
		}
		return in.GetSequence() <= last
	})
	c.session = session{id: old.next, next: old.next, settled: max(old.settled, last)}
}
