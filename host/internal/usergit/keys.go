package usergit

// This file says which settings enter the sandbox. It is a list of what may,
// since no test of a value can tell every password from a word.

import (
	"slices"
	"strings"

	"github.com/toolhost/toolhost/internal/lazy"
)

const (
	// openSections are git's own, and those of common add-ons, less any that
	// exist to log in somewhere.
	openSections = `add advice alias am apply attr author blame branch bundle checkout clean clone color column commit commitgraph
		committer completion core diff difftool fastimport feature fetch filter format fsck fsmonitor gc gpg grep help hook i18n index
		init interactive lfs log lsrefs mailinfo mailmap maintenance merge mergetool notes pack pager pretty protocol pull push rebase
		receive reftable remote remotes repack rerere revert safe showbranch sparse splitindex ssh stash status submodule tag
		tar trailer transfer uploadarchive uploadpack url user versionsort worktree
		absorb delta gitflow hooks secrets`
	// openKinds are the harmless settings of other sections. So is any switch.
	openKinds = `http.proxy http.version http.postbuffer http.sslbackend http.sslversion http.sslcainfo http.sslcapath github.user`

	// quietPaths name a file or folder that git does without if it is missing.
	quietPaths = `core.excludesfile core.attributesfile core.hookspath init.templatedir mailmap.file`
	// loudPaths name one that git complains of when it needs it.
	loudPaths = `commit.template blame.ignorerevsfile diff.orderfile format.signaturefile fsck.skiplist
		http.sslcainfo gpg.allowedsignersfile gpg.revocationfile`
	// folderPaths are those of the above that name a folder.
	folderPaths = `core.hookspath init.templatedir`

	filterCommands = `filter.clean filter.smudge filter.process`
	// commands are those whose absence would change a result without a word.
	commands = filterCommands + ` merge.driver diff.textconv diff.command diff.external hook.command trailer.cmd trailer.command`
)

var (
	secretName = lazy.Regexp(`token|secret|pass(w|phrase|$)|pwd|key$|auth($|[^o]|oriz)|cookie|extraheader`)
	// secretText finds what has the place of a credential in a URL or a command.
	secretText = lazy.Regexp(`(?i)https?://[^/\s$]+@|://[^/\s:]*:[^/\s$]+@|(\s-u|--user)[ =]*["']?[^\s:$]*:[^\s$]|` +
		`sshpass\s+-p|\bpass:[^\s$]|openssl\s.*\s-k\s+["']?[^\s$"']|` +
		`(token|secret|passw(or)?d|passphrase|[_-]pass|[_-]pwd|(api|access|private)[_-]?key|authorization|cookie|[?&](key|sig))\w*["']?\s*[=:]\s*["']?[^\s$"'` + "`" + `]|` +
		`(bearer|--[\w-]*(token|secret|password|passphrase|key))\s+["']?[^\s$"'-]`)
	// secretLine finds a script's own password, which can look like any word.
	secretLine = lazy.Regexp(`(?im)^\s*(export\s+)?\w*(token|secret|password|api_?key)\s*=\s*["']?\w[\w+/=!@#-]{7,}["']?\s*$`)
	isSwitch   = lazy.Regexp(`(?i)^(true|false|yes|no|on|off|[01]?)$`)
	userInfo   = lazy.Regexp(`://[^/]*@`)
)

// WithoutCredentials returns settings, less what they seem to hold of credentials.
// isSecret finds those that have a known form.
func WithoutCredentials(settings []Setting, isSecret func(string) bool) (kept []Setting) {
	for _, s := range settings {
		if s.holdsCredential(isSecret) {
			kept = append(kept, s.withheld()...)
		} else {
			kept = append(kept, s)
		}
	}
	return kept
}

// holdsCredential reports whether the setting's name, subsection or value looks
// as if it did.
func (s Setting) holdsCredential(isSecret func(string) bool) bool {
	section, subsection, name := s.parts()
	// The name of an alias says nothing of its value, and a signing key is only named.
	freeName := section == "alias" || name == "signingkey" || isSwitch().MatchString(s.Value)
	if !freeName && secretName().MatchString(name) {
		return true
	}
	return slices.ContainsFunc([]string{subsection, s.Value}, func(text string) bool {
		return secretText().MatchString(text) || isSecret(text)
	})
}

// open reports whether settings of this kind may enter the sandbox.
func (s Setting) open() bool {
	section, _, _ := s.parts()
	if section == "credential" {
		return false
	}
	return slices.Contains(strings.Fields(openSections), section) || s.is(openKinds) || isSwitch().MatchString(s.Value)
}

// closed returns what stands in for a setting that is not open. Git does without
// those of its own. Any other is for a hook or an add-on, which must not take it for unset.
func (s Setting) closed() []Setting {
	section, _, _ := s.parts()
	if slices.Contains([]string{"credential", "http", "sequence"}, section) {
		return s.withheld()
	}
	return append(s.withheld(), s.with("toolhost: this setting could hold a credential, so it stays outside the sandbox"))
}

// withheld returns what stands in for a setting that seems to hold a credential.
func (s Setting) withheld() []Setting {
	const refusal = `echo "toolhost: this git setting seems to hold a credential, so programs do not get it; ` +
		`run the command outside toolhost, or move the credential out of the setting" >&2; exit 1 #`
	note := Setting{Key: "toolhost.withheld", Value: s.kind()}
	switch {
	case strings.HasPrefix(s.kind(), "alias."):
		return []Setting{note, s.with("!" + refusal)}
	case s.is(commands):
		return []Setting{note, s.with(refusal)}
	}
	return []Setting{note}
}

// noSigner takes the place of every signing program. No program has that name,
// so git prints it and fails. A script that fails would not do: some versions of
// git hide what it prints, and some then make a tag without a signature.
const noSigner = "toolhost: signing keys stay outside the sandbox. To sign, run this git command alone as the whole call, which asks the user. Verify outside. " +
	"Only if the user agrees to no signature, pass --no-gpg-sign (to git tag, --no-sign)"

const (
	// signing are the settings outside the gpg section that show that the user signs.
	signing = `commit.gpgsign tag.gpgsign tag.forcesignannotated push.gpgsign user.signingkey`
	// signers name the programs that sign, or that find the key.
	signers = `gpg.program gpg.defaultkeycommand`
)

func (s Setting) withoutSigner() Setting {
	if s.is("gpg.defaultkeycommand") {
		return s.with("echo key::ssh-none") // Any key will do, for git to go on to noSigner.
	}
	return s.with(noSigner)
}
