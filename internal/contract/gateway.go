package contract

import "errors"

// GatewayMessage is what a node's gateway actor receives. It must not change Data.
type GatewayMessage struct {
	From string
	Data []byte
}

// ErrRefused marks the failure of a command or an input that would fail again on any node.
var ErrRefused = errors.New("refused")
