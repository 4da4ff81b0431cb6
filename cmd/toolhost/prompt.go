package main

import (
	"bufio"
	"context"
	"fmt"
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
type terminal struct{ keyboard *os.File }

// terminalApprover returns nil if there is nobody to ask.
func terminalApprover() approval.Approver {
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return nil
	}
	device := "/dev/tty"
	if runtime.GOOS == "windows" {
		device = "CONIN$"
	}
	keyboard, err := os.Open(device)
	if err != nil {
		return nil
	}
	return terminal{keyboard}
}

func (t terminal) Approve(ctx context.Context, request approval.Request) (approval.Answer, error) {
	// Where a read can be interrupted, a question that is over frees the keyboard.
	_ = t.keyboard.SetReadDeadline(time.Time{})
	defer context.AfterFunc(ctx, func() { _ = t.keyboard.SetReadDeadline(time.Now()) })()

	fmt.Fprintf(os.Stderr, "toolhost needs your approval (%s):\n%s", request.ID, request)
	answer := approval.Answer{By: userAt("terminal prompt")}
	for lines := bufio.NewScanner(t.keyboard); ; {
		fmt.Fprint(os.Stderr, "Run it? [y] once, [a] always for an hour, [N] no: ")
		if !lines.Scan() {
			fmt.Fprintln(os.Stderr)
			return answer, lines.Err()
		}
		switch strings.ToLower(strings.TrimSpace(lines.Text())) {
		case "y", "yes", "o", "once":
			answer.Approved = true
		case "a", "always":
			answer.Approved, answer.For = true, aWhile
		case "", "n", "no":
		default:
			continue
		}
		return answer, nil
	}
}
