//go:build linux && (amd64 || arm64)

package view

// This file adds to a view what one call gets beyond the policy.

import (
	"fmt"
	"slices"

	"github.com/toolhost/toolhost/sdk"
)

// For returns the source for a call that gets files besides what s shows.
//
// The two share their searches, each of which has an inotify instance. A search only
// tells of changes since its last run, so the source that is not in use forgets its view.
func (s *Source) For(files sdk.Files) *Source {
	if files.IsZero() {
		s.extended = nil
		return s
	}
	s.latest = nil
	if s.extended != nil && s.extended.call.Equal(files) {
		return s.extended
	}
	setup, box := s.setup, s.setup.Sandbox
	setup.Sandbox.Read = slices.Concat(box.Read, files.Read)
	setup.Sandbox.Write = slices.Concat(box.Write, files.Write)
	setup.Sandbox.Protect = slices.Concat(box.Protect, files.Protect)
	s.extended = &Source{setup: setup, patterns: s.patterns, call: files}
	if s.sockets != nil {
		s.extended.HideSockets()
	}
	return s.extended
}

// addCall checks that the call's paths are still those that were approved, and
// places the host's files.
func (p *planner) addCall() {
	for _, path := range slices.Concat(p.call.Read, p.call.Write) {
		if r := p.follow(path); r.err != nil || r.Path != path {
			p.errs = append(p.errs, fmt.Errorf("%s was removed or became a link after the call was decided; make the call again", path))
		}
	}
	for _, placed := range p.call.Placed {
		switch r := p.follow(placed.Path); {
		case r.isSocket():
			p.wanted = append(p.wanted, Mount{Kind: Writable, At: placed.At, File: r.File})
		case r.err == nil:
			p.wanted = append(p.wanted, Mount{Kind: ReadOnly, At: placed.At, File: r.File})
		}
	}
}
