package sdk

import (
	"testing"

	"google.golang.org/grpc/mem"
	protobuf "google.golang.org/protobuf/proto"

	"github.com/toolhost/toolhost/sdk/proto"
)

func FuzzEventCodecAgreesWithProtobuf(f *testing.F) {
	for _, event := range []*proto.RunEvent{
		{Event: &proto.RunEvent_Stdout{Stdout: []byte("out")}},
		{Event: &proto.RunEvent_Stderr{Stderr: []byte("err")}},
		{Event: &proto.RunEvent_End{End: &proto.End{ExitCode: 3}}},
	} {
		data, _ := protobuf.Marshal(event)
		f.Add(data)
		f.Add(data[:len(data)-1])
		f.Add(append(data, 0x20, 1))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var got, want proto.RunEvent
		err, wantErr := newEventCodec().Unmarshal(mem.BufferSlice{mem.SliceBuffer(data)}, &got), protobuf.Unmarshal(data, &want)
		if (err == nil) != (wantErr == nil) || (err == nil && !protobuf.Equal(&got, &want)) {
			t.Fatalf("got %v, %v; want %v, %v", &got, err, &want, wantErr)
		}
	})
}
