// Package greeting is the line with which `toolhost node` starts its stdout. What
// comes before it is a login's banner, and what follows is gRPC.
package greeting

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
)

const (
	prefix  = "toolhost-node-protocol "
	version = "1"
	// Line starts with a line break of its own, since a banner may end without one.
	Line = "\n" + prefix + version + "\n"

	maxBannerBytes = 1 << 20
)

// Await reads up to the end of the greeting, and passes what came before to banner.
// It returns io.EOF if the stream ends first.
func Await(stream *bufio.Reader, banner io.Writer) error {
	for read := 0; read < maxBannerBytes; {
		line, err := stream.ReadSlice('\n')
		spoken, found := strings.CutPrefix(string(line), prefix)
		switch {
		case found && spoken == version+"\n":
			return nil
		case found && strings.HasSuffix(spoken, "\r\n"):
			return errors.New("its command gives the node a terminal, which would change the data; use ssh -T, or leave out -t")
		case found && err == nil:
			return fmt.Errorf("its toolhost speaks version %.20q of the node protocol, and this one %s; install the same release on both", strings.TrimSpace(spoken), version)
		}
		_, _ = banner.Write(line)
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return io.EOF
		}
		read += len(line)
	}
	return errors.New("its command printed over 1 MiB, and no greeting of `toolhost node`")
}
