package starter

import (
	"fmt"
	"os"
	"strings"

	"github.com/toolhost/toolhost/governance"
)

// reader is a program that only looks, as long as it keeps to Flags.
type reader struct {
	Name            string
	Flags           []string
	Operands        governance.Operands
	Match, NotMatch []string
}

func items(text string) []string { return strings.Split(text, ", ") }

const (
	paths = governance.PathOperands
	none  = governance.NoOperands
)

const searchFlags = "-n, -i, -l, -c, -v, -w, -x, -o, -q, -F, -H, -e VALUE, -m VALUE, -A VALUE, -B VALUE, -C VALUE, --color=VALUE"

var ripgrep = reader{"rg", items(searchFlags + ", -S, -U, -g VALUE, -t VALUE, --glob VALUE, --type VALUE, --files, --hidden, --line-number, --no-heading"), paths,
	items("rg -n TODO"), items("rg --pre ./x TODO, rg -L TODO")}

// readers have no option that writes, runs a program or follows a link that
// was not named, in the GNU, BSD or BusyBox version.
var readers = []reader{
	{"ls", items("-l, -a, -A, -h, -R, -1, -d, -F, -t, -r, -S"), paths, items("ls -la"), items("ls /, ls -RL")},
	{"cat", items("-n"), paths, items("cat README.md"), items("cat ../outside")},
	{"head", items("-n VALUE, -c VALUE, -NUMBER"), paths, items("head -20 README.md"), items("head ../outside")},
	{"tail", items("-n VALUE, -c VALUE, -NUMBER"), paths, items("tail -n 20 README.md"), items("tail -f log")},
	{"wc", items("-l, -w, -c, -m"), paths, items("wc -l README.md"), items("wc --files0-from=list")},
	{"sort", items("-n, -r, -u, -h, -k VALUE, -t VALUE"), paths, items("sort -rn"), items("sort -o out")},
	{"uniq", items("-c, -d, -u"), none, items("uniq -c"), items("uniq in out")},
	{"pwd", items("-P"), none, items("pwd"), items("pwd x")},
	{"grep", items(searchFlags + ", -r, -E, -I, -h, --include VALUE, --exclude VALUE, --exclude-dir VALUE"), paths,
		items("grep -rn TODO ."), items("grep -R TODO .")},
	ripgrep,
	{"find", items("-name VALUE, -iname VALUE, -path VALUE, -type VALUE, -maxdepth VALUE, -mindepth VALUE, -not, -o, -prune, -print"), paths,
		items("find . -name '*.md'"), items("find . -delete, find -L .")},
}

func planBaseline(m machine, windows bool) *plan {
	p := &plan{Windows: windows, Environment: map[string]string{}}
	candidates, others := readers, []string{"mkdir", "touch", "cp", "mv", "rm", "sed"}
	if windows {
		// There, find and sort are other programs, and ports expand globs themselves.
		candidates, others = []reader{ripgrep}, []string{"findstr", "where"}
	}
	for _, r := range candidates {
		if m.find(r.Name) != "" {
			p.Readers = append(p.Readers, r)
		}
	}
	for _, t := range toolchains {
		if !m.uses(t) {
			continue
		}
		m.addPrograms(p, t)
		for _, key := range t.homes {
			if value := os.Getenv(key); value != "" {
				p.Environment[key] = value
			}
		}
	}
	p.Programs = append(p.Programs, m.installed(others)...)
	p.notes = append(p.notes, "Looking around the project needs no approval. Writing, building and testing ask first, since programs run unconfined, as you.")

	if p.Git = m.find("git") != ""; p.Git {
		if p.GitAsks = m.gitHazard(); p.GitAsks != "" {
			p.notes = append(p.notes, fmt.Sprintf("Every git command asks: %s.", p.GitAsks))
		}
	}
	return p
}
