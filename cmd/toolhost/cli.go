package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/host"
	"github.com/toolhost/toolhost/host/approval"
	"github.com/toolhost/toolhost/redaction"
)

// cli holds the flags that commands share, and the policy once it is loaded.
type cli struct {
	config   string
	dir      string
	profile  string
	logLevel string
	json     bool
	policy   *config.Policy
	// serving says that the host stays up, and so takes up a changed policy.
	serving bool
	// filter masks text. It is made when first needed, and is the host's once there is one.
	filter func(string) string
}

// reporting gives a command the --json flag.
func (c *cli) reporting(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&c.json, "json", false, "print JSON")
	return cmd
}

// withHost runs work with an open host, and a context that Ctrl-C cancels.
func (c *cli) withHost(approver approval.Approver, work func(context.Context, *host.Host) error) error {
	if err := c.load(); err != nil {
		return err
	}
	h, err := host.Open(c.policy, host.Options{
		Profile: c.profile, Approver: approver, Client: "toolhost " + buildVersion(),
		Logger: c.logger(), Progress: checkpointProgress(), Reload: c.serving,
	})
	if err != nil {
		return err
	}
	defer h.Close()
	c.filter = h.Sanitize
	// A closed pipe must end the call with its audit record, not the process.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), endSignals()...)
	defer stop()
	return work(ctx, h)
}

func endSignals() []os.Signal {
	if signal.Ignored(syscall.SIGHUP) { // as under nohup
		return []os.Signal{os.Interrupt, syscall.SIGTERM}
	}
	return []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}
}

func (c *cli) logger() hclog.Logger {
	return hclog.New(&hclog.LoggerOptions{Name: "toolhost", Level: hclog.LevelFromString(c.logLevel), Output: os.Stderr})
}

// redactor masks what the loaded policy, if any, has the host mask.
func (c *cli) redactor() *redaction.Redactor {
	var patterns map[string]string
	if c.policy != nil {
		patterns = c.policy.Patterns
	}
	redactor, err := redaction.New(host.Secrets(c.policy), patterns)
	if err != nil {
		panic(err) // A policy does not load unless its patterns compile.
	}
	return redactor
}

func (c *cli) sanitize(text string) string {
	if c.filter == nil {
		redactor := c.redactor()
		c.filter = func(text string) string {
			text, _ = redactor.Text(text)
			return text
		}
	}
	return c.filter(text)
}

// note tells the user something on stderr.
func (c *cli) note(format string, values ...any) {
	tell("toolhost: " + strings.TrimRight(c.sanitize(fmt.Sprintf(format, values...)), "\n") + "\n")
}

// report prints value with --json, and otherwise text.
func (c *cli) report(value any, text string) error {
	if c.json {
		return printJSON(value)
	}
	_, err := os.Stdout.WriteString(c.sanitize(text))
	return err
}

// reportQuoted is report for text that the host has quoted for a person to check.
// Masking it again could hide a command, so only what does not print is replaced.
func (c *cli) reportQuoted(value any, text string) error {
	if c.json {
		return printJSON(value)
	}
	_, err := os.Stdout.WriteString(printable(text))
	return err
}

func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && !unicode.IsPrint(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

func printJSON(value any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// table lines up rows of cells.
func table(rows [][]string) string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	_ = w.Flush()
	return text.String()
}

// tell writes to stderr, but does not let a reader that has stopped reading
// keep toolhost from exiting.
func tell(text string) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		_, _ = os.Stderr.WriteString(text)
	}()
	select {
	case <-done:
	case <-time.After(2 * time.Second):
	}
}
