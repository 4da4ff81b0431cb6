package config

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/internal/trust"
)

// source is a policy's text, and where in it each setting stands.
type source struct {
	// onDisk says that the text was read from the file, and choices are the user's for that file.
	onDisk  bool
	choices trust.Choices
	// files has the policy's own first, and each before those that it takes in.
	files  []*file
	places map[key]hcl.Range
	// unread holds the settings that could not be evaluated. Whatever else is
	// wrong with them follows from that.
	unread map[key]bool
	// warnings are those that arise as the files add up.
	warnings []problem
	// private holds text that came from env(), which no message may repeat.
	private map[string]bool
	// variables are the names that env() was given, whether they were set or not.
	variables []string
}

// file returns the file with a name, or else the policy's own. It is nil for a policy built in code.
func (s *source) file(name string) *file {
	if len(s.files) == 0 {
		return nil
	}
	return s.files[max(slices.IndexFunc(s.files, func(f *file) bool { return f.name == name }), 0)]
}

func (s *source) bytes() (total int) {
	for _, f := range s.files {
		total += len(f.text)
	}
	return total
}

// text returns the policy's own text, and after it that of each included file under its name.
func (s *source) text() []byte {
	text := slices.Clone(s.files[0].text)
	for _, f := range s.files[1:] {
		if f.pack == "" {
			text = fmt.Appendf(text, "%s%q:\n%s", includedHeading, f.path, f.text)
		}
	}
	return text
}

const includedHeading = "\n# The included file "

// firstChanged returns the path of the first file that differs from an earlier result of text, or "".
func (s *source) firstChanged(earlier string) string {
	parts := strings.Split(earlier, includedHeading)
	if parts[0] != string(s.files[0].text) {
		return s.files[0].path
	}
	for _, f := range s.files[1:] {
		if f.pack == "" && !slices.Contains(parts, fmt.Sprintf("%q:\n%s", f.path, f.text)) {
			return f.path
		}
	}
	return ""
}

// sha256 is the digest of the policy's own text, or with includes that of all the files' digests.
func (s *source) sha256() string {
	var digests []string
	for _, f := range s.files {
		if f.pack == "" {
			digests = append(digests, hexSHA256(f.text))
		}
	}
	if len(digests) == 1 {
		return digests[0]
	}
	return hexSHA256([]byte(strings.Join(digests, "\n")))
}

// locate finds the setting's place, or that of the nearest block around it.
func (s *source) locate(k key) *hcl.Range {
	for ; k != ""; k = k.parent() {
		if place, ok := s.places[k]; ok {
			return &place
		}
	}
	return nil
}

// where names a place as FILE:LINE.
func (s *source) where(place hcl.Range) string {
	f := s.file(place.Filename)
	line := bytes.Count(f.text[:min(place.Start.Byte, len(f.text))], []byte("\n")) + 1
	return fmt.Sprintf("%s:%d", printable(f.name), line)
}

// isFromPack reports whether a setting is a built-in pack's.
func (s *source) isFromPack(k key) bool {
	place := s.locate(k)
	return place != nil && s.file(place.Filename).pack != ""
}

// origin returns the source to quote. If the policy was built or changed in
// code, no text says what it does, and settings are named by their keys.
func (p *Policy) origin() *source {
	switch {
	case p.source == nil:
		return &source{}
	case p.Digest() != p.loaded.Digest:
		return &source{private: p.source.private}
	}
	return p.source
}

// Where returns the file and line, as FILE:LINE, of what a verdict's Gate names.
// It returns "" if that is a default, or was set in code.
func (p *Policy) Where(gate string) string {
	if rest, ok := strings.CutPrefix(gate, governance.CeilingGate); ok && p.Ceiling != nil {
		return p.Ceiling.policy.Where(rest)
	}
	s, k := p.origin(), p.keyOf(gate)
	place, written := s.places[k]
	if !written && strings.HasPrefix(string(k), "executable[") {
		place, written = s.places[k.parent()]
	}
	if !written {
		return ""
	}
	return s.where(place)
}

// keyOf turns the name of a gate into the key of its setting.
func (p *Policy) keyOf(gate string) key {
	if rest, ok := strings.CutPrefix(gate, "profile."); ok && strings.Contains(rest, ".") {
		dot := strings.LastIndexByte(rest, '.')
		return key("profile").named(rest[:dot]).dot(rest[dot+1:])
	}
	for i, entry := range p.Executables {
		rest, ok := strings.CutPrefix(gate, "executable."+entry.Name())
		rule := slices.IndexFunc(entry.Rules, func(r governance.Rule) bool { return rest == ".rule."+r.Name })
		switch k := key("executable").at(i); {
		case !ok:
		case rule >= 0:
			return k.dot("rule").at(rule)
		case rest == "", rest == ".decision", rest == ".sha256":
			return k + key(rest)
		}
	}
	return key(gate)
}
