//go:build linux && (amd64 || arm64)

package view

// This file adds to a view what one call gets beyond the policy.

import (
	"fmt"
	"slices"

	"github.com/toolhost/toolhost/sdk"
)

// For returns the source for calls that get files besides what s shows.
func (s *Source) For(files sdk.Files) (*Source, error) {
	if files.IsZero() {
		return s, nil
	}
	if s.extended != nil && s.extended.call.Equal(files) {
		return s.extended, nil
	}
	setup, box := s.setup, s.setup.Sandbox
	setup.Sandbox.Read = slices.Concat(box.Read, files.Read)
	setup.Sandbox.Write = slices.Concat(box.Write, files.Write)
	setup.Sandbox.Protect = slices.Concat(box.Protect, files.Protect)
	extended, err := NewSource(setup)
	if err != nil {
		return nil, err
	}
	if s.sockets != nil {
		extended.HideSockets()
	}
	extended.call, s.extended = files, extended
	return extended, nil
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
