package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/toolhost/toolhost/internal/trust"
)

// maxTrustedVersions is how many versions of one file stay trusted, so that
// switching between branches asks only once for each.
const maxTrustedVersions = 64

// UntrustedError says that a policy was found, and is valid, but that the user
// has not trusted this version of it.
type UntrustedError struct {
	// Policy may be shown and explained, but must not be obeyed.
	Policy *Policy
	// Changed says that the user has trusted another version of the file.
	Changed bool
	// file is the first that differs from the version trusted last.
	file string
}

func (e *UntrustedError) Error() string {
	if e.Changed {
		subject := printable(e.Policy.File)
		if e.file != "" && e.file != e.Policy.File {
			subject = printable(e.file) + ", which " + subject + " includes,"
		}
		return subject + " has changed since you trusted it, so nothing runs. Run `toolhost trust` to see the change and accept it."
	}
	return fmt.Sprintf("%s is not trusted, so nothing runs. A policy decides which programs start with your rights. "+
		"Run `toolhost trust` to see what this one allows and accept it.", printable(e.Policy.File))
}

func (p *Policy) checkTrust() error {
	versions, err := trust.LoadVersions(p.File)
	if err != nil {
		return fmt.Errorf("%w (%w)", &UntrustedError{Policy: p}, err)
	}
	if !slices.Contains(versions.SHA256, p.loaded.SHA256) {
		return &UntrustedError{Policy: p, Changed: len(versions.SHA256) > 0, file: p.source.firstChanged(versions.Text)}
	}
	return nil
}

// Superseded reports whether the user has trusted this version of the policy's
// file, and another one since.
func (p *Policy) Superseded() bool {
	versions, _ := trust.LoadVersions(p.File)
	at := slices.Index(versions.SHA256, p.loaded.SHA256)
	return at >= 0 && at < len(versions.SHA256)-1
}

// Review is what a user should know before trusting a policy. Its text is safe
// for a terminal, and has no value from env().
type Review struct {
	// Trusted says that this version is trusted already.
	Trusted bool `json:"trusted"`
	// OtherVersions counts the file's other trusted versions.
	OtherVersions int `json:"other_versions"`
	// Diff is the change since the version that was trusted last, if there is one.
	Diff string `json:"diff,omitempty"`
	// Allows says what the policy allows, and Cautions where it reaches furthest.
	Allows   []string `json:"allows"`
	Cautions []string `json:"cautions"`
	// Links are the paths outside the root that the project's links lead to, and that
	// programs can read once it is trusted. They are taken only the first time.
	Links []string `json:"links,omitempty"`
}

var errNoText = errors.New("only a policy that was loaded from a file, and not changed since, can be trusted")

// Review describes a loaded policy for the user who is to trust it.
func (p *Policy) Review() (Review, error) {
	if p.origin() != p.source {
		return Review{}, errNoText
	}
	// A record that cannot be read trusts nothing, and Trust replaces it.
	versions, _ := trust.LoadVersions(p.File)
	review := Review{
		Trusted: slices.Contains(versions.SHA256, p.loaded.SHA256), OtherVersions: len(p.otherThan(versions.SHA256)),
		Allows: p.shown(p.allows()), Cautions: p.shown(p.cautions()),
	}
	for _, link := range p.newLinks(versions) {
		review.Links = append(review.Links, printable(link))
	}
	if versions.File != "" && (!review.Trusted || p.Superseded()) {
		for line := range strings.Lines(string(diff.Diff("trusted", []byte(versions.Text), "now", p.source.text()))) {
			review.Diff += printable(strings.TrimSuffix(line, "\n")) + "\n"
		}
		_, review.Diff, _ = strings.Cut(review.Diff, "\n") // the line that names a diff command
	}
	return review, nil
}

func (p *Policy) shown(lines []string) []string {
	conceal := p.source.concealer()
	shown := []string{}
	for _, line := range lines {
		shown = append(shown, printable(conceal.Replace(line)))
	}
	return shown
}

func (p *Policy) otherThan(digests []string) []string {
	return slices.DeleteFunc(slices.Clone(digests), func(digest string) bool { return digest == p.loaded.SHA256 })
}

// Trust records that Find may obey this version of the policy's file. With only,
// the versions that were trusted before cease to be.
func (p *Policy) Trust(only bool) error {
	if p.origin() != p.source {
		return errNoText
	}
	versions, _ := trust.LoadVersions(p.File)
	if links := p.newLinks(versions); len(links) > 0 {
		choices, _ := trust.LoadChoices(p.File)
		choices.File, choices.Links = p.File, links
		if err := trust.SaveChoices(choices); err != nil {
			return fmt.Errorf("record the trust: %w", err)
		}
	}
	var digests []string
	if !only {
		digests = p.otherThan(versions.SHA256)
	}
	digests = append(digests, p.loaded.SHA256)
	digests = digests[max(len(digests)-maxTrustedVersions, 0):]
	if err := trust.SaveVersions(trust.Versions{File: p.File, SHA256: digests, Text: string(p.source.text())}); err != nil {
		return fmt.Errorf("record the trust: %w", err)
	}
	return trust.SaveLocation(p.location())
}

// IsOnDisk reports whether this process loaded the policy from its file.
func (p *Policy) IsOnDisk() bool { return p.source != nil && p.source.onDisk }

// Outdated reports whether the file that a policy was loaded from has changed since.
func (p *Policy) Outdated() bool {
	if !p.IsOnDisk() {
		return false
	}
	now, err := Load(p.File)
	return err != nil || now.loaded.SHA256 != p.loaded.SHA256
}

// Reload loads the policy's file again. Even if the file was named, a changed version
// must have been trusted; otherwise the error is an *UntrustedError.
func (p *Policy) Reload() (*Policy, error) {
	if !p.IsOnDisk() {
		return nil, errNoText
	}
	now, err := Load(p.source.files[0].name)
	if err != nil {
		return nil, err
	}
	if now.loaded.SHA256 != p.loaded.SHA256 {
		if err := now.checkTrust(); err != nil {
			return nil, err
		}
	}
	_ = trust.SaveLocation(now.location()) // as in FindFrom
	return now, nil
}

// Inputs returns the files whose change could change what Reload and InForce give.
func (p *Policy) Inputs() []string {
	files := append(p.Files(), trust.Records(p.File)...)
	if p.Ceiling != nil {
		return append(files, p.Ceiling.Files...)
	}
	return append(files, ceilingPath())
}
