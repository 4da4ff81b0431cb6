//go:build linux && (amd64 || arm64)

package view

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// settleTime is coarser than any file system's clock. A file that changed more
// recently can change again and keep its time.
const settleTime = 2 * time.Second

// observation is what planning saw at a path.
type observation struct {
	File
	err error
	// content is the change time of a file that was read or a folder that was listed.
	content unix.Timespec
}

// noteContent records that the plan depends on what is in path, before it is read.
func (seen resolver) noteContent(path string) {
	var stat unix.Stat_t
	if s := seen[path]; s != nil && s.content == (unix.Timespec{}) && unix.Lstat(path, &stat) == nil {
		s.content = stat.Ctim
	}
}

// observations returns all that was seen, or nil if a change could go unnoticed.
func (seen resolver) observations() []observation {
	all := make([]observation, 0, len(seen))
	for _, s := range seen {
		if time.Since(time.Unix(s.content.Unix())) < settleTime {
			return nil
		}
		all = append(all, *s)
	}
	return all
}

// current reports whether Plan would return v again, at a fraction of the cost.
func (v *View) current() bool {
	return v != nil && v.seen != nil && !slices.ContainsFunc(v.seen, observation.outdated) &&
		!slices.ContainsFunc(v.searches, func(s *search) bool { return !s.current() })
}

func (s observation) outdated() bool {
	var stat unix.Stat_t
	if err := unix.Lstat(s.Path, &stat); err != nil || s.err != nil {
		return err != s.err //nolint:errorlint // both are bare numbers
	}
	now := fileOf(s.Path, &stat)
	now.Target = s.Target // a link's text cannot change
	return now != s.File || (s.content != unix.Timespec{} && s.content != stat.Ctim)
}
