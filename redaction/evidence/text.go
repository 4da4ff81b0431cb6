package evidence

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// The tags that open the two streams. The filter marks whatever looks like these or
// like the wrapper's, so no output can hold one.
const (
	stdoutTag = "<untrusted_stdout>\n"
	stderrTag = "<untrusted_stderr>\n"
)

// usualFrameBytes is how much an ordinary result adds to its output. The names of
// changed files are given only if they fit.
const usualFrameBytes = 160

// Text returns a result as a model reads it best: a short header, and then each
// stream as it is. All that the host says comes before the first stream's tag.
// e must be sanitized, as every result of a host is.
func Text(e Envelope) string {
	header := summary(e)
	var stdout, stderr string
	if e.Stdout != "" {
		stdout = stdoutTag + e.Stdout
	}
	if e.Stderr != "" {
		stderr = stderrTag + e.Stderr
	}
	frame := len(openTag+"\n\n"+closeTag) + len(header) + len(stdout) - len(e.Stdout) + len(stderr) - len(e.Stderr)
	if names := changedNames(e.Changes); frame+len(names) <= usualFrameBytes {
		header += names
	}
	return openTag + "\n" + header + "\n" + remarks(e) + stdout + stderr + closeTag
}

// ListText is Text for a list of jobs, which have no output.
func ListText(jobs []Envelope) string {
	var lines strings.Builder
	for _, job := range jobs {
		command := cmp.Or(job.JobCommand, strconv.Quote(job.Executable))
		fmt.Fprintf(&lines, "%s: %s\n%s", summary(job), command, remarks(job))
	}
	return openTag + "\n" + cmp.Or(lines.String(), "no jobs\n") + closeTag
}

// summary says on one line how an operation stands. Its changes come last.
func summary(e Envelope) string {
	state := string(e.TerminationReason)
	switch {
	case e.TerminationReason == Exited && e.ExitCode != nil:
		state = fmt.Sprint("exit ", *e.ExitCode, " ", e.Signal)
	case e.TerminationReason == Running:
		state += " for " + (time.Duration(e.ElapsedMS) * time.Millisecond).Round(time.Second).String()
	}
	parts := []string{strings.TrimSpace(e.OperationID + " " + state)}
	add := func(holds bool, part string) {
		if holds {
			parts = append(parts, part)
		}
	}
	add(e.Node != "", "node "+strconv.Quote(e.Node))
	cut := e.StdoutTruncated || e.StderrTruncated
	if e.NextOffset != nil {
		parts = append(parts, fmt.Sprint("next_offset ", *e.NextOffset))
		add(e.DroppedBytes > 0, fmt.Sprint("dropped_bytes ", e.DroppedBytes))
		add(cut, "partial")
		// A page is of one stream, and the reason for a failure is mostly on the other.
		add(e.Stderr == "" && e.StderrBytes > 0, fmt.Sprint("stderr_bytes ", e.StderrBytes))
	} else {
		add(cut, "cut")
	}
	add(e.StdoutBinary || e.StderrBinary, "binary")
	add(e.Error != nil && e.ApprovalID != "", "approval_id "+e.ApprovalID)
	if c := e.Changes; c != nil {
		parts = append(parts, "files"+signed("+", c.Added)+signed("~", c.Modified)+signed("-", c.Deleted))
	}
	return lineBreaks.Replace(strings.Join(parts, ", "))
}

func signed(sign string, count int) string {
	if count == 0 {
		return ""
	}
	return " " + sign + strconv.Itoa(count)
}

// changedNames names all the changed files, or none.
func changedNames(c *Changes) (names string) {
	if c == nil || len(c.Paths) < c.Added+c.Modified+c.Deleted {
		return ""
	}
	for _, path := range c.Paths {
		names += " " + strconv.Quote(path)
	}
	return names
}

// remarks has a line for the error and for each note.
func remarks(e Envelope) (lines string) {
	if e.Error != nil {
		lines = "error: " + lineBreaks.Replace(e.Error.Error()) + "\n"
	}
	for _, note := range e.Notes {
		lines += "note: " + lineBreaks.Replace(note) + "\n"
	}
	return lines
}
