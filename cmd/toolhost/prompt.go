package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/toolhost/toolhost/host/approval"
)

// aWhile is how long the prompt's standing grant lasts.
const aWhile = time.Hour

// terminal asks the person at the terminal. It reads the terminal itself, since
// stdin may be a program's input.
type terminal struct {
	keyboard *os.File
	// mayPutOff lets the person leave a question open, with errLater.
	mayPutOff bool
}

var errLater = errors.New("the question was left open")

// openTerminal returns false if there is nobody to ask.
func openTerminal() (terminal, bool) {
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return terminal{}, false
	}
	device := "/dev/tty"
	if runtime.GOOS == "windows" {
		device = "CONIN$"
	}
	keyboard, err := os.OpenFile(device, os.O_RDWR, 0)
	return terminal{keyboard: keyboard}, err == nil
}

// terminalApprover returns nil if there is nobody to ask.
func terminalApprover() approval.Approver {
	if t, ok := openTerminal(); ok {
		return t
	}
	return nil
}

// confirm asks a question that anything but a yes declines.
func (t terminal) confirm(question string) bool {
	t.discardTyped()
	fmt.Fprint(os.Stderr, question+" [y/N] ")
	line, err := bufio.NewReader(t.keyboard).ReadString('\n')
	answer := strings.ToLower(strings.TrimSpace(line))
	return err == nil && (answer == "y" || answer == "yes")
}

func (t terminal) Approve(ctx context.Context, request approval.Request) (approval.Answer, error) {
	// Where a read can be interrupted, a question that is over frees the keyboard.
	_ = t.keyboard.SetReadDeadline(time.Time{})
	defer context.AfterFunc(ctx, func() { _ = t.keyboard.SetReadDeadline(time.Now()) })()

	t.discardTyped()
	defer t.discardTyped()
	fmt.Fprintf(os.Stderr, "toolhost needs your approval (%s):\n%s", request.ID, request)
	answer := approval.Answer{By: userAt("terminal prompt")}
	hasAccess, refusal := !request.Access.IsZero(), "[N] no"
	if t.mayPutOff {
		refusal = "[n] no, [Enter] later"
	}
	question := "Run it? " + choices(request)
	if request.Diff != "" {
		question = "Apply it? [y] yes"
	}
	for lines := bufio.NewReader(t.keyboard); ; {
		fmt.Fprintf(os.Stderr, "%s, %s: ", question, refusal)
		line, err := lines.ReadString('\n')
		if err != nil {
			fmt.Fprintln(os.Stderr)
			if errors.Is(err, io.EOF) && !t.mayPutOff {
				err = nil
			}
			return answer, err
		}
		switch strings.ToLower(strings.TrimSpace(line)) {
		case "y", "yes", "o", "once":
			answer.Approved = true
		case "a", "always":
			answer.Approved, answer.Always = true, hasAccess
			if !hasAccess {
				answer.For = aWhile
			}
		case "h", "hour":
			answer.Approved, answer.For = true, aWhile
		case "s", "session":
			if len(request.Commands) == 0 {
				continue
			}
			answer.Approved, answer.Commands = true, true
		case "":
			if t.mayPutOff {
				return answer, errLater
			}
		case "n", "no":
		default:
			continue
		}
		if request.OnlyOnce && answer.For > 0 {
			answer = approval.Answer{By: answer.By}
			continue
		}
		return answer, nil
	}
}

// choices lists the keys that can approve a request.
func choices(request approval.Request) string {
	keys := []string{"[y] once"}
	switch {
	case request.OnlyOnce:
	case request.Access.IsZero():
		keys = append(keys, "[a] always for an hour")
	default:
		keys = append(keys, "[h] for an hour")
	}
	if !request.Access.IsZero() {
		keys = append(keys, "[a] always give this project that access")
	}
	if len(request.Commands) > 0 {
		keys = append(keys, fmt.Sprintf("[s] allow %s for the session (%.0f hours)", request.Allows(), approval.SessionSpan.Hours()))
	}
	return strings.Join(keys, ", ")
}

// discardTyped keeps keys typed before a question from answering it, and half
// an answer from reaching the user's shell.
func (t terminal) discardTyped() {
	if conn, err := t.keyboard.SyscallConn(); err == nil {
		_ = conn.Control(flushInput)
	}
}
