package server

import (
	"fmt"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// strictJSON replaces Connect's codec for JSON, which skips unknown fields. A misspelt field
// would then be applied as zero, and a misspelt idempotency key would let a retry act twice.
func strictJSON() connect.HandlerOption {
	return connect.WithHandlerOptions(connect.WithCodec(jsonCodec("json")), connect.WithCodec(jsonCodec("json; charset=utf-8")))
}

// jsonCodec is a codec's name. The handlers pass it only protobuf messages.
type jsonCodec string

func (c jsonCodec) Name() string { return string(c) }

func (jsonCodec) Marshal(message any) ([]byte, error) {
	return protojson.Marshal(message.(proto.Message))
}

func (jsonCodec) Unmarshal(data []byte, message any) error {
	target := message.(proto.Message)
	if err := protojson.Unmarshal(data, target); err != nil {
		return fmt.Errorf("%s: %.200s", target.ProtoReflect().Descriptor().Name(), err.Error())
	}
	return nil
}
