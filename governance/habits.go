package governance

// This file holds what is known of how particular programs read their arguments.

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
)

// dashStyle is what a program makes of several letters behind one dash.
type dashStyle int

const (
	unknownStyle dashStyle = iota
	// letters are options of their own, as in rm -rf.
	letters
	// wholeWords are one option, as in find -exec.
	wholeWords
)

var (
	letterPrograms = strings.Fields(`awk bash cat chgrp chmod chown cp curl cut dash df diff docker du env gh git grep gzip head helm
		install jq kubectl ln ls make mkdir mv patch pip pip3 podman python python3 rg rm rmdir rsync scp sed sh sort ssh sudo
		tail tar tee touch uniq unzip wc xargs xz`)
	wordPrograms = strings.Fields(`c++ cc clang clang++ consul convert dotnet ffmpeg ffprobe find g++ gcc go gofmt java javac keytool
		magick nomad openssl packer powershell pwsh sqlite3 terraform tofu vault xcodebuild`)
	// bareOptionPrograms take options without a dash first, as in tar xf.
	bareOptionPrograms = strings.Fields(`ar bsdtar gtar jar tar`)
	// permutingPrograms read options after their operands too, on every system.
	permutingPrograms = strings.Fields(`aws az curl gcloud gh git glab helm kubectl npm oc`)
	// resourcePrograms take kinds of resources in many spellings, as in get pods,secret/db.
	resourcePrograms = strings.Fields(`kubectl oc`)
	// operandPrograms have no subcommands. They take targets or files in any order.
	operandPrograms = strings.Fields(`ant cat chmod chown cp curl gmake gradle gradlew head just kill killall less ln make mv mvn mvnw
		ninja pkill rake rm rmdir tail task tee touch wget`)
)

var (
	interpreters = strings.Fields(`sh ash bash rbash dash zsh ksh mksh csh tcsh fish nu cmd powershell pwsh wscript cscript osascript busybox toybox
		python pythonw py pypy ipython node nodejs deno bun tsx ts-node perl ruby irb php lua luajit tclsh expect r rscript julia
		java jshell groovy dotnet awk gawk mawk nawk sed vi vim nvim emacs gdb lldb sqlite psql mysql`)
	otherWrappers = strings.Fields(`find su runuser pkexec nsenter unshare script strace ltrace parallel ssh tmux screen docker podman wsl
		npx pnpx bunx uv uvx pipx make gmake cross-env dotenv direnv mise`)
)

// IsInterpreter reports whether a program is known to run code that its arguments hold or name.
func IsInterpreter(path string) bool { return slices.Contains(interpreters, family(path)) }

// IsWrapper reports whether a program is known to start others that its arguments name.
func IsWrapper(path string) bool {
	_, wraps := wrappers[family(path)]
	return wraps || slices.Contains(otherWrappers, family(path))
}

// family is a program's name without its version or extension: python3.12 is python.
func family(path string) string {
	name, _, _ := strings.Cut(programName(path), ".")
	return strings.TrimRight(name, "0123456789-")
}

func dashStyleOf(e Executable) dashStyle {
	switch {
	case e.isAmong(letterPrograms):
		return letters
	case e.isAmong(wordPrograms):
		return wholeWords
	}
	return unknownStyle
}

func (e Executable) isAmong(programs []string) bool {
	return slices.Contains(programs, programName(cmp.Or(e.Path, e.Label)))
}

// maxSpelledCluster is the most letters that are taken for a cluster, where the
// program's style is unknown. Longer ones are words, such as -force.
const maxSpelledCluster = 4

// mightBeSpreadOver reports whether o, were it a cluster such as -rf or a letter
// with its value such as -XPUT, might be on the line in another form: -fr,
// -r -f, --recursive --force or -X PUT.
func (o option) mightBeSpreadOver(spellings []spelling, words []word) bool {
	if !o.isWord() {
		return false
	}
	for i := 1; i < len(words); i++ {
		if words[i-1].text == o.name[:2] && words[i].mightBe(o.name[2:]) {
			return true
		}
	}
	cluster := o.name[1:]
	missing := func(letter rune) bool {
		return !unicode.IsLetter(letter) || !slices.ContainsFunc(spellings, func(w spelling) bool {
			at := strings.IndexRune(w.name, letter)
			return at == 0 || at > 0 && !w.long
		})
	}
	return len(cluster) <= maxSpelledCluster && !strings.ContainsFunc(cluster, missing)
}
