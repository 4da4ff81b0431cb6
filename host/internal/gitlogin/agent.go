package gitlogin

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
)

// These are of the ssh agent protocol. A message is its length in four bytes, and then its type.
const (
	maxAgentMessage = 256 << 10
	typeAt          = 4

	agentFailure   = 5
	agentListKeys  = 11
	agentSign      = 13
	agentExtension = 27 // by which ssh tells the agent what host it has reached
)

// relayAgent passes on the requests that logging in takes. Keys cannot be added,
// removed or locked through it.
func relayAgent(ctx context.Context, client io.ReadWriter, socket string) {
	agent, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return
	}
	defer agent.Close()
	defer context.AfterFunc(ctx, func() { _ = agent.Close() })()
	for {
		request, err := readAgentMessage(client)
		if err != nil {
			return
		}
		reply, err := askAgent(agent, request)
		if err != nil {
			return
		}
		if _, err := client.Write(reply); err != nil {
			return
		}
	}
}

func askAgent(agent io.ReadWriter, request []byte) ([]byte, error) {
	if !slices.Contains([]byte{agentListKeys, agentSign, agentExtension}, request[typeAt]) {
		return []byte{0, 0, 0, 1, agentFailure}, nil
	}
	if _, err := agent.Write(request); err != nil {
		return nil, err
	}
	return readAgentMessage(agent)
}

func readAgentMessage(from io.Reader) ([]byte, error) {
	message := make([]byte, typeAt)
	if _, err := io.ReadFull(from, message); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(message)
	if size == 0 || size > maxAgentMessage {
		return nil, errors.New("the message is empty or too long")
	}
	message = append(message, make([]byte, size)...)
	_, err := io.ReadFull(from, message[typeAt:])
	return message, err
}
