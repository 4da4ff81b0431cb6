package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host"
)

// choiceFlag is a flag that takes one of a few words.
type choiceFlag[T ~string] struct {
	value   *T
	choices []T
}

// choice returns a flag whose default is the first of the choices.
func choice[T ~string](value *T, choices ...T) choiceFlag[T] {
	*value = choices[0]
	return choiceFlag[T]{value, choices}
}

func (f choiceFlag[T]) String() string { return string(*f.value) }
func (f choiceFlag[T]) Type() string   { return "string" }

func (f choiceFlag[T]) Set(text string) error {
	if !slices.Contains(f.choices, T(text)) {
		return fmt.Errorf("it must be one of %v", f.choices)
	}
	*f.value = T(text)
	return nil
}

// sizeFlag is a number of bytes, or a size such as 64KiB.
type sizeFlag int

func (f *sizeFlag) String() string { return fmt.Sprint(int(*f)) }
func (f *sizeFlag) Type() string   { return "size" }

func (f *sizeFlag) Set(text string) error {
	digits, negative := strings.CutPrefix(text, "-")
	size, err := humanize.ParseBytes(digits)
	if err != nil {
		return errors.New("it must be a size such as 4096 or 64KiB")
	}
	*f = sizeFlag(min(size, math.MaxInt))
	if negative {
		*f = -*f // The host refuses it, as it would from any caller.
	}
	return nil
}

// durationFlag is a span of time.
type durationFlag time.Duration

func (f *durationFlag) Type() string { return "duration" }

func (f *durationFlag) String() string {
	if *f == 0 {
		return "" // The help then gives no default.
	}
	return plainDuration(time.Duration(*f))
}

func (f *durationFlag) Set(text string) error {
	span, err := time.ParseDuration(text)
	if err != nil {
		return errors.New("it must be a time with its unit, such as 30s, 5m or 1h")
	}
	*f = durationFlag(span)
	return nil
}

// requestFlags are the flags of the commands that make a request.
type requestFlags struct {
	node, workdir        string
	environment          []string
	stdin                string
	timeout              time.Duration
	maxStdout, maxStderr sizeFlag
	provenance           governance.Provenance
	access               governance.Access
	terminal             bool
}

func (f *requestFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.node, "node", "", "the `name` of the policy's node to run on")
	flags.StringVar(&f.workdir, "workdir", "", "the `folder` to run in, relative to the policy's root")
	flags.StringArrayVar(&f.environment, "env", nil, "set `KEY=VALUE`, if the policy's overrides cover KEY")
	flags.StringVar(&f.stdin, "stdin", "", "the `file` to give as stdin, or - for toolhost's own (default: the null device)")
	flags.Var((*durationFlag)(&f.timeout), "timeout", "a shorter time limit than the policy's, such as 10s")
	flags.Var(&f.maxStdout, "max-stdout", "a lower limit on stdout than the policy's")
	flags.Var(&f.maxStderr, "max-stderr", "a lower limit on stderr than the policy's")
	flags.StringArrayVar(&f.access.Hosts, "host", nil, "ask to connect to a `host`, such as example.com or localhost:5432")
	flags.Func("port", "ask to be reached at a `port` of this machine's loopback", f.addPorts)
	flags.StringArrayVar(&f.access.Read, "read", nil, "ask to see a `path` outside the sandbox")
	flags.StringArrayVar(&f.access.Write, "write", nil, "ask to change a `path` outside the sandbox")
	flags.Var(choice(&f.provenance, governance.Trusted, governance.Untrusted), "provenance", "what drives the call: trusted or untrusted")
}

// addPorts takes a port, or several with commas between them.
func (f *requestFlags) addPorts(text string) error {
	for word := range strings.SplitSeq(text, ",") {
		port, err := strconv.Atoi(word)
		if err != nil {
			return errors.New("it must be a number such as 3000; the port is the same inside the sandbox and outside")
		}
		f.access.Ports = append(f.access.Ports, port)
	}
	return nil
}

// request makes the request for argv, or else for command.
func (c *cli) request(policy *config.Policy, f *requestFlags, argv []string, command string) (r host.Request, err error) {
	start := c.startFolder(policy)
	if cmp.Or(f.node, policy.Process.Node) != "" {
		start = policy.Rebase(start, ".")
	}
	r = host.Request{
		Command: command, Node: f.node, Workdir: cmp.Or(f.workdir, start), Environment: map[string]string{}, Provenance: f.provenance,
		Limits: host.Limits{Timeout: f.timeout, StdoutBytes: int(f.maxStdout), StderrBytes: int(f.maxStderr)}, Access: f.access, Terminal: f.terminal,
	}
	if len(argv) > 0 {
		r.Executable, r.Arguments = argv[0], argv[1:]
	} else if command == "" {
		return r, errors.New("the command is empty")
	}
	for _, variable := range f.environment {
		key, value, ok := strings.Cut(variable, "=")
		if !ok {
			return r, fmt.Errorf("--env %s has no value; write --env KEY=VALUE", key)
		}
		r.Environment[key] = value
	}
	if f.stdin == "" {
		return r, nil
	}
	file := os.Stdin
	if f.stdin != "-" {
		if file, err = os.Open(f.stdin); err != nil {
			return r, fmt.Errorf("--stdin: %w", err)
		}
		defer file.Close()
	}
	r.Stdin, err = readPast(file, policy.Limits.StdinBytes)
	return r, err
}

// noteUnusedStdin tells a user who has piped something in that the program did not get it.
func (c *cli) noteUnusedStdin(f *requestFlags) {
	info, err := os.Stdin.Stat()
	if f.stdin != "" || err != nil {
		return
	}
	isFile := info.Mode().IsRegular() && info.Size() > 0
	isPipe := info.Mode()&fs.ModeNamedPipe != 0 && !pipeIsSpent(os.Stdin)
	if isFile || isPipe {
		c.note("the program did not get toolhost's stdin; add --stdin - to pass it on")
	}
}

// readPast reads one byte more than limit, which is enough for the host to refuse.
func readPast(from io.Reader, limit int) ([]byte, error) {
	return io.ReadAll(io.LimitReader(from, int64(min(limit, math.MaxInt-1))+1))
}
