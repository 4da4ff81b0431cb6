//go:build unix

package governance_test

import (
	"slices"
	"strings"
	"testing"

	g "github.com/toolhost/toolhost/governance"
)

// Each line makes bash run rm. HIDDEN stands for a quoted name with rm in its subscript.
const hiddenCommands = `time -- rm
time -p -- rm
time -p -- A=1 rm
time -- ! rm
time -- time -p -- rm
! time -- rm
time time -- rm
time -- eval rm
time -- coproc rm; wait
coproc rm x | cat; wait
coproc A=1 rm x; wait
coproc rm >/dev/null; wait
hash -p ../bin/rm ls; ls
hash -rp ../bin/rm ls; ls
builtin hash -p../bin/rm ls; ls
o=-p; hash $o ../bin/rm ls; ls
BASH_CMDS[ls]=../bin/rm; ls
BASH_CMDS+=([ls]=../bin/rm); ls
printf -v 'BASH_CMDS[ls]' ../bin/rm; ls
: ${BASH_CMDS[ls]:=../bin/rm}; ls
shopt -s expand_aliases; BASH_ALIASES[a]=rm; eval a
printf -v HIDDEN x
printf -vHIDDEN x
command printf -v HIDDEN x
n=HIDDEN; printf -v "$n" x
o=-v; printf $o HIDDEN x
printf -v $'a[\x24(rm)]' x
read HIDDEN <<<x
read -r -p a HIDDEN <<<x
a=(1); unset HIDDEN
a=(1); unset -v -- HIDDEN
test -v HIDDEN
[ ! -v HIDDEN ]
[[ -v HIDDEN ]]
x=HIDDEN; [[ -v $x ]]
o=-v; [ "$o" HIDDEN ]
x='-v a[$(rm)]'; [ $x ]
: & wait -n -p HIDDEN
let HIDDEN
builtin let HIDDEN
let "a[\$(rm)]"
declare HIDDEN=1
typeset -- HIDDEN=1
f() { local HIDDEN=1; }; f
builtin declare HIDDEN=1
declare -i x=HIDDEN
declare -i x; x=HIDDEN
declare -i x; read x <<<HIDDEN
declare -n x=HIDDEN; echo $x
declare -a x='($(rm))'
v='($(rm))'; declare -a x=$v
v='($(rm))'; x=(); declare x=$v
readonly -a x='($(rm))'
x=HIDDEN; ((x))
x=HIDDEN; echo $((x + 1))
x=HIDDEN; echo $[-x]
x=HIDDEN; y=x; echo $((y))
x=HIDDEN; y=$x; echo $(($y))
x=HIDDEN; let y=x
x=HIDDEN; [[ $x -eq 0 ]]
x=HIDDEN; [[ 0 -lt x ]]
x=HIDDEN; echo ${b[x]}
x=HIDDEN; b[x]=1
x=HIDDEN; b=([x]=1)
x=HIDDEN; echo ${PWD:x}
x=HIDDEN; echo ${PWD:0:x}
x=HIDDEN; echo ${!x}
x=HIDDEN; for ((; x; )); do break; done
x=HIDDEN; read 'b[x]' <<<1
x=HIDDEN; : {b[x]}>/dev/null
x1=HIDDEN; n=1; echo $((x$n))
x='a[$'; x+='(rm)]'; ((x))
printf -v x 'a[\x24(rm)]'; ((x))
for x in HIDDEN; do ((x)); done
f() { (($1)); }; f HIDDEN
: HIDDEN; ((_))
read <<<HIDDEN; ((REPLY))
mapfile -t x <<<HIDDEN; ((x))
: ${x:=HIDDEN}; ((x))
export x=HIDDEN; ((x))
export "x"=HIDDEN; ((x))
echo $(($(echo HIDDEN)))
wc() { echo HIDDEN; }; echo $(($(wc -l)))
linux=HIDDEN; darwin=HIDDEN; ((OSTYPE))
x='$(rm)'; echo >&$x
echo -c rm | /usr/bin/xargs /bin/bash
RANDOM=HIDDEN
OPTIND=HIDDEN
x='$(rm)'; echo ${x@P}
PS4='$(rm)'; set -x; :
export 'PS4=$(rm)'; set -x; :
v='PS4=$(rm)'; export "$v"; set -x; :
read PS4 <<<'$(rm)'; set -x; :
compgen -C rm x
compgen -W '$(rm)' x
mapfile -C rm -c 1 <<<x
readarray -tC rm -c1 <<<x
jobs -x rm
set -o history; history -s rm; history -s a; fc -s r
source /dev/stdin <<<rm
. <(echo rm)
echo rm | . /dev/stdin
echo rm | /bin/bash
echo rm | /bin/bash -s a
echo rm | /bin/bash -
/bin/bash <(echo rm)
/bin/bash < <(echo rm)
o=-c; /bin/bash "$o" rm
BASH_ENV='$(rm)' /bin/bash -c :
/usr/bin/env x=HIDDEN /bin/bash -c '((x))'
/usr/bin/env 'BASH_FUNC_ls%%=() { rm; }' /bin/bash -c ls`

func TestBashRunsNoDeniedCommandFromAValue(t *testing.T) {
	p := newProject(t)
	lenient := p
	lenient.entries = []g.Executable{entry("rm", g.Allow)}
	commands := strings.Split(strings.ReplaceAll(hiddenCommands, "HIDDEN", `'a[$(rm)]'`), "\n")
	var idle []string
	for _, command := range commands {
		for _, shell := range []g.Shell{bash, never} {
			if v, _ := p.shell(t, shell, command); v.Decision == g.Allow {
				t.Errorf("%s allows %s", shell.Executable, command)
			}
		}
		runs, err := p.reallyRun(bash.Executable, command)
		must(t, err)
		if !slices.ContainsFunc(runs, func(run []string) bool { return run[0] == "rm" }) {
			idle = append(idle, command)
		}
		if v, _ := lenient.shell(t, bash, command); v.Decision != g.Allow {
			t.Errorf("with nothing denied, %s: %s", command, v.Reason)
		}
	}
	// Older versions lack some of these ways, and newer ones have closed some.
	t.Logf("this bash runs no rm for %q", idle)
	if len(idle) > len(commands)/3 {
		t.Error("too few of the commands need the guard")
	}
	p.expect(t, bash, g.Deny, "set -o posix\ntime -p -p -- rm", "set -o posix\ntime -f x rm")
	p.expect(t, bash, g.Ask, "time -p -p ! rm", "set -k; git A=1 commit", "set -o keyword", "shopt -so histexpand", "enable -f x y", "exec -a rm busybox", "bash -ic ls")
}

func TestEverydayShellRunsBesideADeny(t *testing.T) {
	p := newProject(t)
	p.entries = slices.DeleteFunc(slices.Clone(p.entries), func(e g.Executable) bool { return e.Label == "grep" })
	portable := []string{
		"time -p -- ls", "time ls", "hash -r", "hash ls", `printf '%s\n' "$X"`, `printf "$X" a`, "set -eu", `set -- "$@" a`,
		`i=0; while [ $i -lt 3 ]; do i=$((i + 1)); done`, `n=$(ls | wc -l); echo $((n * 2))`, `t=$(date +%s); echo $(($(date +%s) - t))`,
		`while IFS= read -r line; do echo "$line"; done <x`, `read -p "$X" a b`, `for f in *; do [ -f $f ] && cat "$f"; done`,
		`export PATH=$PWD/bin:$PATH A="$B"; unset C`, `export $(cat .env | xargs)`, `f() { local a="$1" n=0; n=$((n + $#)); }`, `ls & wait $!`,
		`for i in $(seq 3) 7; do echo $((i * ${N:-2} + 0x1f)); done`, "ENV=test make", `echo '$(date)' >x`, `[ "$a" = "$b" ] && echo '$(x)'`,
		`. "$VENV/bin/activate"`, "sh x.sh a", `sh "$X"`, "sh <x.sh", "bash --version", "bash -euo pipefail -c ls", "ls | sh x.sh",
	}
	p.expect(t, never, g.Allow, portable...)
	p.expect(t, bash, g.Allow, portable...)
	p.expect(t, bash, g.Allow, "set -euo pipefail", "printf -v x %s a", "for ((i = 0; i < 3; i++)); do ls; done", "for i in {1..3}; do ((n += i)); done",
		`a=(x y); for i in "${!a[@]}"; do echo "${a[$i]} ${#a[@]} ${a[@]:1}"; done`, `[[ $? -eq 0 && ${PIPESTATUS[0]} -eq 0 && -v HOME ]]`,
		"mapfile -t lines <x", "declare -i n=1; let n++", "declare -a a=(x y)", "echo ${PWD:0:3} $((RANDOM % 5))", "diff <(ls) <(ls)", "shopt -s nullglob",
		`n=$(grep -c a x); [[ $n -gt 0 ]]`)
}

func TestAnOverrideMayHoldACommand(t *testing.T) {
	p := newProject(t)
	for value, want := range map[string]g.Decision{"3": g.Allow, "a[$(rm)]": g.Ask} {
		v, _, err := p.judge(bash).Shell("echo $((LANG))", p.root, []string{p.bin}, map[string]string{"LANG": value})
		if err != nil || v.Decision != want {
			t.Errorf("%s: %+v, %v", value, v, err)
		}
	}
}
