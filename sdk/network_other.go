//go:build !linux

package sdk

import (
	"errors"
	"net"
)

var errNoNetwork = errors.New("only Linux has it")

type networkServer struct{}

func listenForNetwork() (*net.UnixListener, error) { return nil, nil }

func dialNetwork(string, string) (hostNetwork, error) { return nil, errNoNetwork }

func (*networkServer) accept(*net.UnixListener, hostToken) error { return errNoNetwork }
func (*networkServer) use(Network)                               {}
func (*networkServer) close()                                    {}
