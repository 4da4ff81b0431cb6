//go:build linux && (amd64 || arm64)

package reaper

import (
	"encoding/binary"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/script"
)

const (
	// orderBytes is more than execve takes.
	orderBytes = 8 << 20
	// pieceBytes fits a socket's buffer.
	pieceBytes = 32 << 10
	wordBytes  = 8
)

// Order is the memory in which a reaper receives a program to start. It has the
// same address in the plugin, which can therefore write the pointers in it.
type Order struct {
	// These are arguments for system calls. NullAt is the descriptor that is to be
	// the null device, and TerminalAt that of the terminal, or -1. Group is 0 for a
	// process group of the program's own, or -1 for a whole session.
	NullAt, TerminalAt, Group, Workdir, Executable, Argv, Environment int

	_ [orderBytes]byte
}

// Program is what an order says.
type Program struct {
	Workdir, Executable string
	Argv, Environment   []string
	// NullStdin replaces the first of the streams with the null device.
	NullStdin bool
	// HasTerminal says that the streams are a terminal, which is to control the program.
	HasTerminal bool
}

// NewOrder returns an order that lasts as long as this process.
func NewOrder() (*Order, error) { return reserve[Order]() }

// Encode returns what the order's memory must hold to start p.
func (o *Order) Encode(p Program) ([]byte, error) {
	texts := slices.Concat([]string{p.Workdir, p.Executable}, p.Argv, p.Environment)
	if slices.ContainsFunc(texts, func(text string) bool { return strings.ContainsRune(text, 0) }) {
		return nil, unix.EINVAL
	}
	// The seven fields come first, then two lists that each end in nil, then the texts.
	base := address(unsafe.Pointer(o))
	argv := base + 7*wordBytes
	environment := argv + (len(p.Argv)+1)*wordBytes
	end := environment + (len(p.Environment)+1)*wordBytes
	pointers := make([]int, len(texts))
	for i, text := range texts {
		pointers[i] = end
		end += len(text) + 1
	}
	if end-base > orderBytes {
		return nil, unix.E2BIG
	}
	nullAt, terminalAt, group := -1, -1, 0
	if p.NullStdin {
		nullAt = 0
	}
	if p.HasTerminal {
		terminalAt, group = 0, -1
	}
	fields, lists := []int{nullAt, terminalAt, group, pointers[0], pointers[1], argv, environment}, pointers[2:]
	encoded := make([]byte, 0, end-base)
	for _, word := range slices.Concat(fields, lists[:len(p.Argv)], []int{0}, lists[len(p.Argv):], []int{0}) {
		encoded = binary.NativeEndian.AppendUint64(encoded, uint64(word))
	}
	for _, text := range texts {
		encoded = append(encoded, text...)
		encoded = append(encoded, 0)
	}
	return encoded, nil
}

// Send gives an idle reaper an encoded order, and the program's three streams.
func Send(channel *script.Channel, encoded []byte, streams []int) error {
	for len(encoded) > pieceBytes {
		if _, err := channel.Write(encoded[:pieceBytes]); err != nil {
			return script.Closed(err)
		}
		encoded = encoded[pieceBytes:]
	}
	_, _, err := channel.WriteMsgUnix(encoded, unix.UnixRights(streams...), nil)
	return script.Closed(err)
}
