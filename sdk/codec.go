package sdk

import (
	"slices"

	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/toolhost/toolhost/sdk/proto"
)

// The numbers of RunEvent's output fields.
const (
	stdoutField = 2
	stderrField = 3
)

// eventCodec reads one stream's events. It hands out output in a buffer that
// the next event overwrites, where the usual codec would copy it twice and
// leave a flood's worth of garbage.
type eventCodec struct {
	encoding.CodecV2
	buffer []byte
}

func newEventCodec() *eventCodec { return &eventCodec{CodecV2: encoding.GetCodecV2("proto")} }

func (c *eventCodec) Unmarshal(data mem.BufferSlice, into any) error {
	c.buffer = slices.Grow(c.buffer[:0], data.Len())[:data.Len()]
	data.CopyTo(c.buffer)
	field, kind, n := protowire.ConsumeTag(c.buffer)
	if event, ok := into.(*proto.RunEvent); ok && n > 0 && kind == protowire.BytesType {
		switch output, size := protowire.ConsumeBytes(c.buffer[n:]); {
		case n+size != len(c.buffer):
		case field == stdoutField:
			event.Event = &proto.RunEvent_Stdout{Stdout: output}
			return nil
		case field == stderrField:
			event.Event = &proto.RunEvent_Stderr{Stderr: output}
			return nil
		}
	}
	return c.CodecV2.Unmarshal(data, into)
}
