package plan

import (
	"path/filepath"
	"strings"

	"github.com/toolhost/toolhost/host/internal/repository"
)

// maxNamedPaths bounds the arguments of a call that are taken for paths.
const maxNamedPaths = 64

func isGit(file string) bool {
	return strings.TrimSuffix(strings.ToLower(filepath.Base(file)), ".exe") == "git"
}

// places returns where the call works, and the paths that its arguments might name.
func (p *Plan) places() []string {
	places := []string{p.Dir}
	for _, use := range p.Uses {
		places = append(places, use.Dir)
		if isGit(use.File) {
			start, _ := repository.Start(use.Dir, use.Arguments)
			places = append(places, start)
		}
	}
	limit := len(places) + maxNamedPaths
	for _, use := range p.Uses {
		for _, argument := range use.Arguments[:min(len(use.Arguments), limit-len(places))] {
			if strings.HasPrefix(argument, "-") {
				_, argument, _ = strings.Cut(argument, "=")
			}
			if !filepath.IsAbs(argument) {
				argument = filepath.Join(use.Dir, argument)
			}
			places = append(places, argument)
		}
	}
	return places
}

// Programs returns the files that the call is known to run.
func (p *Plan) Programs() (files []string) {
	for _, use := range p.Uses {
		files = append(files, use.File)
		if len(use.Arguments) > 1 && use.Arguments[0] == "-m" && strings.HasPrefix(filepath.Base(use.File), "python") {
			files = append(files, use.Arguments[1])
		}
	}
	return files
}
