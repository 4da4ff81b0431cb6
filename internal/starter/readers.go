package starter

import (
	"strings"

	"github.com/toolhost/toolhost/governance"
)

// No option here writes, runs a program or follows a link that was not named.
// Each takes a value exactly as listed, or is unknown, in every subcommand of
// its rule and in the GNU and BSD versions. A letter whose value is optional is
// listed with "=VALUE" or left out, since it swallows the rest of a cluster.

// reader is a program that only looks, as long as it keeps to Rule.
type reader struct {
	Program string
	Rule    governance.Rule
}

func items(text string) []string { return strings.Split(text, ", ") }

func reads(program string, operands governance.Operands, flags string) reader {
	return reader{program, governance.Rule{Name: "read", Operands: operands, Flags: items(flags)}}
}

const (
	paths  = governance.PathOperands
	search = governance.SearchOperands
	none   = governance.NoOperands
)

const searchFlags = "-n, -i, -l, -c, -v, -w, -o, -q, -F, -H, -P, -e VALUE, -A VALUE, -B VALUE, -C VALUE, --ignore-case, --line-number, --color=VALUE"

var ripgrep = reads("rg", search, searchFlags+", -x, -S, -U, -m VALUE, -g VALUE, -t VALUE, --glob VALUE, --type VALUE, "+
	"--files, --files-with-matches, --fixed-strings, --count, --hidden, --no-heading")

var readers = []reader{
	reads("ls", paths, "-l, -a, -A, -h, -R, -1, -d, -F, -t, -r, -S"),
	reads("cat", paths, "-n"),
	reads("head", paths, "-n VALUE, -c VALUE, -NUMBER"),
	reads("tail", paths, "-n VALUE, -c VALUE, -NUMBER"),
	reads("wc", paths, "-l, -w, -c, -m"),
	reads("sort", paths, "-n, -r, -u, -h, -k VALUE, -t VALUE"),
	reads("cut", paths, "-d VALUE, -f VALUE, -c VALUE"),
	// BSD's -f takes a format, while GNU's takes nothing.
	reads("stat", paths, "-c VALUE"),
	reads("which", paths, "-a"),
	// Given a folder, diff follows the links in it.
	reads("diff", governance.FileOperands, "-u, -q, -w"),
	// A second operand would be written.
	reads("uniq", none, "-c, -d, -u"),
	reads("pwd", none, "-P"),
	reads("echo", governance.AnyOperands, "*"),
	reads("grep", search, searchFlags+", -x, -r, -E, -I, -h, -m VALUE, --include VALUE, --exclude VALUE, --exclude-dir VALUE"),
	ripgrep,
	reads("find", paths, "-name VALUE, -iname VALUE, -path VALUE, -type VALUE, -maxdepth VALUE, -mindepth VALUE, "+
		"-mtime VALUE, -mmin VALUE, -size VALUE, -empty, -not, -o, -prune, -print"),
}

// gitRules share an option that takes a value only among subcommands that share
// a parser: -n is a count to log and a switch to blame.
var gitRules = []governance.Rule{
	{Name: "history", Subcommands: items("log, show, diff, stash list"), Operands: paths,
		Flags: items("-s, -p, -w, -n VALUE, -NUMBER, -U=VALUE, -S VALUE, -G VALUE, --oneline, --graph, --decorate, --all, --follow, --reverse, --no-merges, " +
			"--stat, --numstat, --shortstat, --check, --name-only, --name-status, --cached, --staged, --no-color, --format=VALUE, --pretty=VALUE, " +
			"--date=VALUE, --max-count VALUE, --since VALUE, --until VALUE, --author VALUE, --grep VALUE"),
		Match: items("git log --oneline -n 5"), NotMatch: items("git log --output=x")},
	{Name: "status", Subcommands: items("status"), Operands: paths,
		Flags: items("-s, -b, -u, -u=VALUE, --short, --branch, --porcelain, --porcelain=VALUE, --untracked-files=VALUE")},
	{Name: "blame", Subcommands: items("blame"), Operands: paths, Flags: items("-n, -s, -w, -L VALUE, --porcelain")},
	{Name: "grep", Subcommands: items("grep"), Operands: search, Flags: items(searchFlags + ", -E, -I")},
	{Name: "names", Subcommands: items("ls-files, ls-tree, merge-base, rev-parse"), Operands: paths,
		Flags: items("-r, --cached, --others, --modified, --exclude-standard, --name-only, --is-ancestor, --short, --verify, --abbrev-ref, --show-toplevel")},
	{Name: "list", Subcommands: items("branch, tag, remote, --version"), Operands: none, Flags: items("-a, -r, -v, --list, --show-current")},
}
