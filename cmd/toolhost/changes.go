package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/toolhost/toolhost/host"
	"github.com/toolhost/toolhost/host/change"
)

const (
	// commandWidth is how much of a command a list shows.
	commandWidth = 60
	// maxConflicts is how many files a refusal names.
	maxConflicts = 20
)

func (c *cli) changesCommand() *cobra.Command {
	var diff bool
	var last int
	cmd := c.reporting(&cobra.Command{
		Use: "changes [ID]", Short: "List the latest operations that changed files, or show one", Args: needs(between(0, 1)),
		SuggestFor: []string{"diff"},
		RunE: func(_ *cobra.Command, args []string) error {
			if last < 1 {
				return errors.New("--last must be 1 or more")
			}
			return c.withRecord(func(ctx context.Context, record host.Changes) error {
				if len(args) == 1 {
					return c.showChanges(ctx, record, args[0], diff)
				}
				return c.listChanges(ctx, record, last, diff)
			})
		},
	})
	cmd.Flags().BoolVar(&diff, "diff", false, "show the changes line by line; with no ID, those of the latest operation")
	cmd.Flags().IntVar(&last, "last", 20, "list this `many` operations")
	return cmd
}

func (c *cli) withRecord(work func(context.Context, host.Changes) error) error {
	if err := c.loadForUpkeep(); err != nil {
		return err
	}
	err := c.withHost(nil, func(ctx context.Context, h *host.Host) error { return work(ctx, h.Changes()) })
	if errors.Is(err, change.ErrUnknown) {
		return fmt.Errorf("%w; `toolhost changes` lists the IDs", err)
	}
	return err
}

func (c *cli) listChanges(ctx context.Context, record host.Changes, last int, diff bool) error {
	list, err := record.List(ctx, last)
	switch {
	case err != nil:
		return err
	case len(list) == 0:
		return c.report(list, "No changes are recorded.\n"+c.recordingHint())
	case diff:
		return c.showChanges(ctx, record, list[0].ID, true)
	}
	rows := [][]string{{"ID", "ENDED", "CHANGES", "COMMAND"}}
	for _, op := range list {
		summary := op.Summary()
		if op.UndoneBy != "" {
			summary += " (undone)"
		}
		rows = append(rows, []string{op.ID, op.Ended.Local().Format(time.DateTime), summary, shorten(whatRan(op))})
	}
	return c.reportQuoted(list, table(rows))
}

func (c *cli) recordingHint() string {
	if c.policy.Process.Node != "" {
		return "This policy's calls run on a node, where changes are not recorded.\n"
	}
	if recording, _, _ := c.policy.Recording(); recording || c.policy.File == "" {
		return ""
	}
	return "This policy records none. To do so, add: changes { record = true }\n"
}

func whatRan(op change.Operation) string {
	switch {
	case len(op.Undoes) > 0:
		return "undo " + strings.Join(op.Undoes, " ")
	case strings.HasPrefix(op.Tool, "changes."):
		return op.Tool + " " + op.Command
	}
	return op.Command
}

func shorten(text string) string {
	if letters := []rune(text); len(letters) > commandWidth {
		return string(letters[:commandWidth-1]) + "…"
	}
	return text
}

func (c *cli) showChanges(ctx context.Context, record host.Changes, id string, diff bool) error {
	op, err := record.Get(ctx, id, diff)
	if err != nil {
		return fmt.Errorf("%s: %w", id, err)
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%s  %s  %s\n", op.ID, op.Ended.Local().Format(time.DateTime), whatRan(op))
	if op.UndoneBy != "" {
		fmt.Fprintf(&text, "It was undone by %s.\n", op.UndoneBy)
	}
	if len(op.Overlaps) > 0 {
		fmt.Fprintf(&text, "It overlapped with %s, so some of these changes may be theirs.\n", strings.Join(op.Overlaps, ", "))
	}
	if op.Interrupted {
		text.WriteString("Its host was killed, so these are all the changes until the next command.\n")
	}
	text.WriteString("\n")
	for _, file := range op.Files {
		fmt.Fprintf(&text, "%-9s %s\n", file.Kind, file.Path)
	}
	if op.GitFiles > 0 {
		fmt.Fprintf(&text, "%-9s %s of git's own\n", "changed", count(op.GitFiles, "file"))
	}
	for _, file := range op.Files {
		if diff {
			text.WriteString("\n" + file.Diff)
		}
	}
	return c.reportQuoted(op, text.String())
}

func (c *cli) undoCommand() *cobra.Command {
	request := change.UndoRequest{}
	var since string
	cmd := c.reporting(&cobra.Command{
		Use: "undo [ID | --since ID]", Short: "Take back what an operation changed, by default the latest", Args: needs(between(0, 1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			request.Since, request.ID, request.By = cmd.Flags().Changed("since"), since, userAt("command line")
			if len(args) == 1 && request.Since {
				return errors.New("give either an ID or --since, not both")
			}
			if len(args) == 1 {
				request.ID = args[0]
			}
			// An empty word is likely a variable that was not set.
			if request.ID == "" && (len(args) == 1 || request.Since) {
				return errors.New("the ID is empty; `toolhost changes` lists them")
			}
			return c.withRecord(func(ctx context.Context, record host.Changes) error { return c.undo(ctx, record, request) })
		},
	})
	cmd.Flags().StringVar(&since, "since", "", "take back the operation with this `ID`, and all later ones")
	cmd.Flags().BoolVar(&request.Force, "force", false, "overwrite files that have changed since; undoing the undo brings them back")
	return cmd
}

func (c *cli) undo(ctx context.Context, record host.Changes, request change.UndoRequest) error {
	done, err := record.Undo(ctx, request)
	for _, note := range done.Notes {
		c.note("%s", note)
	}
	conflicts := listFiles(done.Conflicts[:min(len(done.Conflicts), maxConflicts)], len(done.Conflicts))
	switch {
	case errors.Is(err, change.ErrConflict):
		advice := "Add --force to overwrite them; undoing that undo brings them back."
		if request.ID != "" && !request.Since {
			advice += " If later operations changed them, `toolhost undo --since " + request.ID + "` takes those back too."
		}
		c.note("%v:%s\n%s", err, conflicts, advice)
		return errors.Join(c.report(done, ""), exitStatus(1))
	case errors.Is(err, change.ErrNothingToUndo):
		c.note("%v\n%s", err, c.recordingHint())
		return exitStatus(1)
	case err != nil:
		return err
	}
	var text strings.Builder
	for _, op := range done.Undoes {
		fmt.Fprintf(&text, "Undid %s (%s): %s\n", op.ID, op.Summary(), shorten(whatRan(op)))
	}
	if files := done.Changes; files != nil {
		// An operation's record can hold the user's own edits, which only the names give away.
		fmt.Fprintf(&text, "These are as they were before:%s\n", listFiles(files.Paths, files.Added+files.Modified+files.Deleted))
	}
	if len(done.Conflicts) > 0 {
		fmt.Fprintf(&text, "These had changed since, and were overwritten:%s\n", conflicts)
	}
	fmt.Fprintf(&text, "To take this back, run: toolhost undo %s\n", done.ID)
	return c.reportQuoted(done, text.String())
}

// listFiles starts a line for each of the first paths of some total, and counts the rest.
func listFiles(first []string, total int) string {
	text := "\n  " + strings.Join(first, "\n  ")
	if more := total - len(first); more > 0 {
		text += fmt.Sprintf("\n  and %d more", more)
	}
	return text
}

// progressLine shows a long checkpoint on one line of a terminal.
type progressLine struct {
	mu    sync.Mutex // guards the fields below
	next  time.Time
	shown bool
}

// progressInterval is how long a checkpoint runs before it is shown, and between two showings.
const progressInterval = 150 * time.Millisecond

// checkpointProgress returns nil if there is no terminal to show it on.
func checkpointProgress() func(host.Progress) {
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return nil
	}
	return new(progressLine).show
}

func (l *progressLine) show(p host.Progress) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch now := time.Now(); {
	case p.Done:
		if l.shown {
			fmt.Fprint(os.Stderr, "\r\x1b[K")
		}
		l.next, l.shown = time.Time{}, false
	case l.next.IsZero():
		l.next = now.Add(progressInterval)
	case now.After(l.next):
		fmt.Fprintf(os.Stderr, "\rtoolhost: recording the project, so that changes can be undone: %s files, %s\x1b[K", humanize.Comma(p.Files), humanize.IBytes(uint64(p.Bytes)))
		l.next, l.shown = now.Add(progressInterval), true
	}
}
