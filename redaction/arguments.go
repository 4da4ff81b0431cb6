package redaction

import (
	"bytes"
	"path"
	"slices"
	"strings"
)

// QuoteArguments is [Redactor.Quote] for each of a program's arguments. It also
// masks what only the arguments before show to be a secret, as in --password VALUE.
func (r *Redactor) QuoteArguments(executable string, args []string) []string {
	return r.quoteArguments(executable, args, true)
}

// QuoteArgumentsForRecord is to [Redactor.QuoteArguments] what [Redactor.QuoteForRecord] is to [Redactor.Quote].
func (r *Redactor) QuoteArgumentsForRecord(executable string, args []string) []string {
	return r.quoteArguments(executable, args, false)
}

func (r *Redactor) quoteArguments(executable string, args []string, narrow bool) []string {
	quoted := slices.Clone(args)
	running, previous := programNamed(executable), ""
	for i, argument := range args {
		s := r.commandScanner(argument, narrow)
		isPassword := s.matchArgument(running, []byte(previous))
		next := programNamed(argument)
		if isPassword && running.name == "sshpass" {
			running = nil // What follows its password is another program.
		} else if running == nil || next != nil && !strings.HasPrefix(previous, "-") {
			running = next // as in: docker exec db mysql
		}
		quoted[i], previous = s.quoted(argument), argument
		s.release()
	}
	return quoted
}

// programNamed returns the program that a path or a name stands for, or nil.
func programNamed(text string) *program {
	name := strings.TrimSuffix(strings.ToLower(path.Base(strings.ReplaceAll(text, `\`, "/"))), ".exe")
	for i := range programs {
		if rest, found := strings.CutPrefix(name, programs[i].name); found && (lower | hyphen).all([]byte(rest)) && !strings.Contains(text, ":/") {
			return &programs[i]
		}
	}
	return nil
}

// matchArgument looks at a text that is one whole argument, so that a value runs to
// its end. It reports whether that was the password of the program, which may be nil.
func (s *scanner) matchArgument(p *program, previous []byte) bool {
	text, end := s.text, len(s.text)
	if end == 0 {
		return false
	}
	if p != nil && !p.attached && len(previous) > 1 && previous[0] == '-' && p.valueIn(previous) == len(previous) {
		s.maskPassword(p, 0, end)
		return true
	}
	if p != nil && text[0] == '-' {
		if start := p.valueIn(text); start > 0 && start < end {
			s.maskPassword(p, start, end)
			return true
		}
	}
	name, _, assigns := bytes.Cut(text, []byte("="))
	switch {
	case assigns && isSecretOption(name):
		s.maskValue(len(name)+1, end, optionValueGrade(name, text[len(name)+1:]), credentialName)
	case bytes.HasPrefix(text, []byte("--")), text[0] == '-' && isWording(name): // another option
	case isSecretOption(previous):
		s.maskValue(0, end, optionValueGrade(previous, text), credentialName)
	case len(previous) < lookBehind && isFixedName(previous) && !bytes.ContainsAny(previous, " ="): // as in aws configure set
		s.maskValue(0, end, issued, credentialName)
	case string(previous) == "--cookie" || string(previous) == "-b" && p != nil && p.name == "curl":
		s.maskCookies(0, false)
	}
	return false
}

// optionValueGrade is the grade that the value of a secret option needs in a call.
func optionValueGrade(name, value []byte) grade {
	if string(name) == "--secret" { // It mostly names one, as id=npm does.
		return gradeIf(!equals.any(bytes.TrimRight(value, "=")), generated)
	}
	return anyWord
}
