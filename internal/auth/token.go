package auth

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// Role says what a caller may do.
type Role string

// The roles. An operator may also do all that a backend may.
const (
	Operator Role = "operator"
	Backend  Role = "backend"
	Player   Role = "player"
)

// Claims are what a token says about its bearer.
type Claims struct {
	Role Role
	// Key and Session name the session of a player.
	Key     string
	Session uint64
	// Replaced is the open session that the player's took over from, or zero. Applied is the
	// sequence of the last input that it applied. A client reads both, to send no input twice.
	Replaced, Applied uint64
	// World is the ID of the only cluster that takes the token. If it is empty, any with the secret does.
	World string
	// Expires is zero only for the caller without a token, on a node without a secret.
	Expires time.Time
}

// Allows reports whether the bearer may act in a role.
func (c Claims) Allows(role Role) bool {
	return c.Role == role || c.Role == Operator && role == Backend
}

// Why a token is refused.
var (
	ErrNoToken      = errors.New("this node needs a token")
	ErrExpiredToken = errors.New("the token has expired")
	ErrInvalidToken = errors.New("the token is not valid: it was altered, or made with another secret")
	ErrOtherWorld   = errors.New("the token is for another world")
	// ErrOtherSession stands for ErrOtherWorld if the token is a player's.
	ErrOtherSession = errors.New("the session is over: its token is for another world")
	ErrNoWorld      = errors.New("the token is bound to a world, and this node does not know its world yet")
)

const (
	// MaxTokenBytes is the length of the longest token that is looked at.
	MaxTokenBytes = 4096
	audience      = "throng/v1"
)

// Authority signs and checks tokens. It is safe for concurrent use.
type Authority struct {
	key  []byte
	open bool

	askWorld func() string
	world    atomic.Pointer[string]
}

// New returns the authority of a cluster. With a nil secret it is open: a caller without
// a token is an operator. Tokens then still carry players' sessions, under a key that anyone has.
func New(secret *Secret) *Authority {
	if secret == nil {
		return &Authority{key: []byte("throng v1 tokens without a secret"), open: true}
	}
	return &Authority{key: secret.derive("tokens")}
}

// Bind names the authority's world, before its first use. The function returns "" until the
// node knows its cluster's ID, which then never changes.
func (a *Authority) Bind(world func() string) { a.askWorld = world }

// World returns the ID of the authority's world, or "".
func (a *Authority) World() string {
	if known := a.world.Load(); known != nil {
		return *known
	}
	if a.askWorld == nil {
		return ""
	}
	id := a.askWorld()
	if id != "" {
		a.world.Store(&id)
	}
	return id
}

// Open reports whether callers need no token.
func (a *Authority) Open() bool { return a.open }

type jwtClaims struct {
	jwt.RegisteredClaims
	Role     Role   `json:"role"`
	Session  uint64 `json:"session,omitempty,string"`
	Replaced uint64 `json:"replaced,omitempty,string"`
	Applied  uint64 `json:"applied,omitempty,string"`
	World    string `json:"world,omitempty"`
}

func (r Role) check() error {
	if r != Operator && r != Backend && r != Player {
		return fmt.Errorf("there is no role %q; the roles are operator, backend and player", r)
	}
	return nil
}

// Sign returns a token, which is a JWT. The claims must expire.
func (a *Authority) Sign(c Claims) (string, error) {
	if err := c.Role.check(); err != nil {
		return "", err
	}
	if c.Expires.IsZero() {
		return "", errors.New("a token must expire")
	}
	registered := jwt.RegisteredClaims{Subject: c.Key, Audience: []string{audience}, ExpiresAt: jwt.NewNumericDate(c.Expires)}
	return jwt.NewWithClaims(jwt.SigningMethodHS256, jwtClaims{registered, c.Role, c.Session, c.Replaced, c.Applied, c.World}).SignedString(a.key)
}

var parser = jwt.NewParser(
	jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Alg()}),
	jwt.WithAudience(audience),
	jwt.WithExpirationRequired(),
	jwt.WithStrictDecoding(),
)

// Verify returns the claims of a token, or one of the errors above.
func (a *Authority) Verify(token string) (Claims, error) {
	switch {
	case token == "" && a.open:
		return Claims{Role: Operator}, nil
	case token == "":
		return Claims{}, ErrNoToken
	case len(token) > MaxTokenBytes:
		return Claims{}, ErrInvalidToken
	}
	var c jwtClaims
	_, err := parser.ParseWithClaims(token, &c, func(*jwt.Token) (any, error) { return a.key, nil })
	switch {
	case errors.Is(err, jwt.ErrTokenExpired):
		return Claims{}, ErrExpiredToken
	case err != nil && a.open:
		return Claims{}, fmt.Errorf("%w (this node has no secret, and needs no token)", ErrInvalidToken)
	case err != nil || c.Role.check() != nil:
		return Claims{}, ErrInvalidToken
	}
	if err := a.checkWorld(c); err != nil {
		return Claims{}, err
	}
	return Claims{Role: c.Role, Key: c.Subject, Session: c.Session, Replaced: c.Replaced, Applied: c.Applied, World: c.World, Expires: c.ExpiresAt.Time}, nil
}

func (a *Authority) checkWorld(c jwtClaims) error {
	if c.World == "" {
		return nil
	}
	switch own := a.World(); {
	case own == c.World:
		return nil
	case own == "":
		return ErrNoWorld
	case c.Role == Player:
		return ErrOtherSession
	default:
		return fmt.Errorf("%w: it names %.40q, and this is %q", ErrOtherWorld, c.World, own)
	}
}

type callerKey struct{}

// WithCaller returns a context that carries the caller's claims.
func WithCaller(ctx context.Context, c Claims) context.Context {
	return context.WithValue(ctx, callerKey{}, c)
}

// Caller returns the claims of whoever made the request. Without any, they allow nothing.
func Caller(ctx context.Context) Claims {
	c, _ := ctx.Value(callerKey{}).(Claims)
	return c
}
