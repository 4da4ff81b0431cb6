package plan

// This file explains the failures that the sandbox's view of the files causes. The
// host cannot see a program's errors, so it reads the paths from its complaints, and
// then checks each against the view.

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/node"
	"github.com/toolhost/toolhost/host/internal/store"
	"github.com/toolhost/toolhost/internal/lazy"
	"github.com/toolhost/toolhost/internal/registries"
	"github.com/toolhost/toolhost/redaction/evidence"
	"github.com/toolhost/toolhost/sdk"
)

const (
	// maxComplaintBytes is how much of the end of a stream is read.
	maxComplaintBytes = 8 << 10
	maxSuspects       = 32
	maxPathNotes      = 3
)

var (
	saysMissing  = lazy.Regexp(`(?i)no such file|not exist|not found|does not appear|ENOENT|can(not|'t) (find|open|cd|access|read)`)
	saysReadOnly = lazy.Regexp(`(?i)read-only file ?system|EROFS`)
	quotation    = lazy.Regexp(`['"‘]([^'"’]+)['"’]`)
)

// suspect is a path that a program could not find, or with write could not change.
type suspect struct {
	path  string
	write bool
}

// Hindrances returns the notes on what kept a finished run from its files or its access.
func (pl *Planner) Hindrances(p *Plan, run Run, result evidence.Envelope) (notes []string) {
	if pl.policy.Process.Backend != config.LinuxSandbox || p.Target.Node != "" || result.ExitCode == nil {
		return nil
	}
	suspects := suspectsIn(result.Stderr, p.Uses)
	if *result.ExitCode != 0 {
		suspects = append(suspects, suspectsIn(result.Stdout, p.Uses)...)
		notes = slices.Concat(run.IfFailed, pl.loginNotes(p, run, tail(result.Stdout)+tail(result.Stderr)))
	}
	return slices.Concat(notes, companionNotes(run, result), pl.pathNotes(run.Spec.Files, p.Dir, suspects))
}

// JobHindrances returns, for a page of a job that has failed, the notes on what kept it from its files.
func (pl *Planner) JobHindrances(p *Plan, page evidence.Envelope) []string {
	if pl.policy.Process.Backend != config.LinuxSandbox || p.Target.Node != "" || p.Subject.Job == nil || page.ExitCode == nil || *page.ExitCode == 0 {
		return nil
	}
	record, err := pl.archive.Load(p.Owner, page.OperationID) // It may have ended since the plan was made.
	if err != nil {
		return nil
	}
	start := record.Job.Start
	uses, access := []governance.Use{{Arguments: start.Arguments}}, start.Given.With(start.Access)
	var suspects []suspect
	for _, stream := range []store.Stream{store.Stderr, store.Stdout} {
		suspects = append(suspects, suspectsIn(pl.archive.Tail(record, stream, maxComplaintBytes), uses)...)
	}
	return pl.pathNotes(sdk.Files{Read: access.Read, Write: access.Write}, record.Job.Workdir, suspects)
}

func (pl *Planner) pathNotes(files sdk.Files, dir string, suspects []suspect) (notes []string) {
	if len(suspects) == 0 {
		return nil
	}
	paths := pl.node.Paths(files)
	for _, s := range suspects[:min(len(suspects), maxSuspects)] {
		note := pl.explainPath(paths, dir, s)
		if note != "" && len(notes) < maxPathNotes && !slices.Contains(notes, note) {
			notes = append(notes, note)
		}
	}
	return notes
}

// companionNotes saves a second question about a registry that has two hosts.
func companionNotes(run Run, result evidence.Envelope) (notes []string) {
	given, _ := governance.ParseHosts(run.Access.Hosts)
	for _, host := range result.Hosts {
		other := registries.Companion(host.Host)
		if other != "" && host.Refused > 0 && !given.AllowsName(other) {
			notes = append(notes, fmt.Sprintf("Downloads from %q also need %q. Ask for both hosts at once.", host.Host, other))
		}
	}
	return notes
}

func tail(output string) string { return output[max(len(output)-maxComplaintBytes, 0):] }

// suspectsIn returns the paths in the lines of output that complain of one.
func suspectsIn(output string, uses []governance.Use) (suspects []suspect) {
	separates := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("'\"‘’`:,()", r) }
	for line := range strings.Lines(tail(output)) {
		if !strings.Contains(line, "/") && !strings.Contains(line, "Read-only") {
			continue
		}
		write := saysReadOnly().MatchString(line)
		if !write && !saysMissing().MatchString(line) {
			continue
		}
		// A path with spaces is whole in a quotation or an argument.
		var names []string
		for _, match := range quotation().FindAllStringSubmatch(line, maxSuspects) {
			names = append(names, match[1])
		}
		for _, use := range uses {
			for _, argument := range use.Arguments[:min(len(use.Arguments), maxSuspects)] {
				if strings.Contains(line, " "+argument+":") {
					names = append(names, argument)
				}
			}
		}
		if len(names) == 0 {
			// What stands first is the name of the program that complains.
			_, complaint, _ := strings.Cut(line, " ")
			names = slices.DeleteFunc(strings.FieldsFunc(complaint, separates), func(word string) bool { return !strings.Contains(word, "/") })
		}
		for _, name := range names {
			suspects = append(suspects, suspect{name, write})
		}
	}
	return suspects
}

// explainPath returns a note if the sandbox is why a path failed, or else "".
func (pl *Planner) explainPath(paths node.Paths, dir string, s suspect) string {
	quote := func(path string) string { return fmt.Sprintf("%.300q", pl.filter.Text(path)) }
	place, err := paths.Check(dir, s.path, s.write)
	if s.write && errors.Is(err, node.ErrMissing) {
		place, err = paths.Check(dir, filepath.Dir(place.Path), true)
	}
	switch {
	case errors.Is(err, node.ErrProtected):
		return fmt.Sprintf("The sandbox protects %s from change, and no approval lifts that. Leave that change to the user.", quote(s.path))
	case err != nil || place.Given:
		return ""
	case s.write:
		return fmt.Sprintf("%s is read-only in the sandbox. To ask for it, repeat the call with write_paths: [%[1]s] (--write).", quote(place.Path))
	case paths.HasOwn(place.Path):
		return ""
	case paths.IsSocket(place.Path):
		return fmt.Sprintf("%s is a socket outside the sandbox. To ask for it, repeat the call with write_paths: [%[1]s] (--write).", quote(place.Path))
	}
	return fmt.Sprintf("%s exists, but the sandbox does not show it. To ask for it, repeat the call with read_paths: [%[1]s] (--read), "+
		"or write_paths to change it.", quote(place.Path))
}

// housekeepers leave helpers of their own behind, which nobody misses.
var housekeepers = []string{"git", "go"}

// leftoverNote returns what to say if a call's program leaves processes running, or "".
func leftoverNote(p *Plan) string {
	tidies := slices.ContainsFunc(p.Uses, func(use governance.Use) bool { return slices.Contains(housekeepers, filepath.Base(use.File)) })
	inBackground := strings.Contains(strings.NewReplacer("&&", "", ">&", "", "&>", "").Replace(p.Command), "&")
	if tidies && !inBackground {
		return ""
	}
	if p.Target.Tool == governance.ToolStart {
		return "A process that the job left running in the background was ended with it. Have the job run it in the foreground."
	}
	return "A process that the call left running in the background was ended with it. To keep a server or watcher running, use start_process (toolhost jobs start)."
}

// wrappedUses returns the programs that a direct call would start in turn, as in
// timeout 5 kubectl get pods. It looks only if the arguments name one with its own access.
func (pl *Planner) wrappedUses(p *Plan, path []string) []governance.Use {
	isNamed := func(entry governance.Executable) bool {
		return entry.GivesAccess() && slices.ContainsFunc(p.Target.Arguments, func(argument string) bool { return strings.Contains(argument, entry.Name()) })
	}
	if p.isShell() || !slices.ContainsFunc(pl.policy.Executables, isNamed) {
		return nil
	}
	var words []string
	for _, word := range slices.Concat([]string{p.Target.Executable}, p.Target.Arguments) {
		words = append(words, "'"+strings.ReplaceAll(word, "'", `'\''`)+"'")
	}
	_, uses, _ := pl.judge.Shell(strings.Join(words, " "), p.Dir, path, nil)
	return uses
}

// partNotes returns a note for each program that goes without its login or its own access,
// since it is only a part of the call. The exit status may be another part's, so those hold
// however the call ends. A push may need no login, and has its note only ifFailed. path is the call's PATH.
func (pl *Planner) partNotes(p *Plan, path []string) (always, ifFailed []string) {
	if pl.policy.Process.Backend != config.LinuxSandbox {
		return nil, nil
	}
	for _, use := range slices.Concat(p.Uses, pl.wrappedUses(p, path)) {
		if use.Entry < 0 {
			continue
		}
		_, hasAccess := pl.ownAccess(&use)
		notes, lacks := &always, "its own access"
		switch {
		case !pl.ownLogin(&use).IsZero():
			lacks = "its login and hosts"
		case hasAccess:
		case pl.pushesInPart(use):
			notes = &ifFailed
		default:
			continue
		}
		note := fmt.Sprintf("%s gets %s only when it is the whole call, which it is not here. Run it alone, with no pipe, redirect, variable or other command. "+
			"To narrow its output, use its own options, or search it afterwards with read_process_output.", pl.policy.Executables[use.Entry].Name(), lacks)
		if !slices.Contains(*notes, note) {
			*notes = append(*notes, note)
		}
	}
	return always, ifFailed
}
