package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/toolhost/toolhost/host"
	"github.com/toolhost/toolhost/host/mcpserver"
)

// shortToken is the length under which a bearer token draws a warning.
const shortToken = 16

func (c *cli) serveCommand() *cobra.Command {
	var address, certificate, key string
	var structured bool
	patience := mcpserver.DefaultPatience
	cmd := &cobra.Command{
		Use: "serve", Short: "Offer the exposed tools to an agent over MCP, on stdio or HTTP", Args: noArguments,
		Example: "  toolhost serve --config /path/to/toolhost.hcl\n" +
			"  " + host.TokenVariable + "=$(openssl rand -hex 32) toolhost serve --http 127.0.0.1:8765",
		RunE: func(cmd *cobra.Command, _ []string) error {
			overHTTP := cmd.Flags().Changed("http")
			if !overHTTP && certificate+key != "" {
				return errors.New("--tls-cert and --tls-key are for --http")
			}
			if patience <= 0 {
				return errors.New("--patience must be a time such as 2m")
			}
			c.serving = true
			// With no approver of its own, the host leaves its questions to the client.
			return c.withHost(nil, func(ctx context.Context, h *host.Host) error {
				options := mcpserver.Options{Version: buildVersion(), Structured: structured, Patience: patience, Logger: c.logger()}
				if overHTTP {
					listener, err := c.listen(address, certificate, key)
					if err != nil {
						return err
					}
					// Not sanitized: masking a short token could only garble this.
					tell("toolhost: listening on " + listener.URL() + "\n")
					return listener.Serve(ctx, h, options)
				}
				if term.IsTerminal(int(os.Stdin.Fd())) {
					c.note("waiting for an MCP client on stdin; this command is for an agent to start, and `toolhost connect` sets one up")
				}
				return mcpserver.Serve(ctx, h, os.Stdin, os.Stdout, options)
			})
		},
	}
	cmd.Flags().StringVar(&address, "http", "", "serve /mcp and /status at this `address`, to bearers of $"+host.TokenVariable)
	cmd.Flags().StringVar(&certificate, "tls-cert", "", "the server's certificate chain, a PEM `file`; needed for any address but loopback")
	cmd.Flags().StringVar(&key, "tls-key", "", "the certificate's private key, a PEM `file`")
	cmd.Flags().BoolVar(&structured, "structured", false, "also give each result as JSON, in structuredContent")
	cmd.Flags().Var((*durationFlag)(&patience), "patience", "how long the client waits for a call; a later result is kept for its retry")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return cmd
}

func (c *cli) listen(address, certificate, key string) (*mcpserver.Listener, error) {
	token := os.Getenv(host.TokenVariable)
	if token == "" {
		return nil, fmt.Errorf("--http needs a bearer token: set %s, for instance to the output of `openssl rand -hex 32`", host.TokenVariable)
	} else if len(token) < shortToken {
		tell(fmt.Sprintf("toolhost: %s is short enough to guess, and is masked wherever it occurs; use %d characters or more\n", host.TokenVariable, shortToken))
	}
	var tlsConfig *tls.Config
	if certificate+key != "" {
		pair, err := tls.LoadX509KeyPair(certificate, key)
		if err != nil {
			return nil, fmt.Errorf("load --tls-cert and --tls-key: %w", err)
		}
		tlsConfig = &tls.Config{Certificates: []tls.Certificate{pair}}
	}
	listener, err := mcpserver.Listen(address, token, tlsConfig)
	if errors.Is(err, mcpserver.ErrNeedsTLS) {
		err = fmt.Errorf("%w: give --tls-cert and --tls-key, or listen at 127.0.0.1", err)
	}
	return listener, err
}
