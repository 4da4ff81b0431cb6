package config

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/toolhost/toolhost/internal/trust"
)

const noPolicyAdvice = "Run `toolhost init` to write a starter policy, or name another file with --config or TOOLHOST_CONFIG."

// Load reads and validates the policy file at path, with the files and packs that it
// takes in. A name that ends in .json is in HCL's JSON syntax. The error's text shows
// every problem, each with its file, its line and its remedy.
func Load(path string) (*Policy, error) {
	text, err := readFile(path)
	if err == nil {
		// Without its record, a user has chosen nothing, which is the stricter reading.
		choices, _ := trust.LoadChoices(anchored(path))
		return parse(text, path, &source{onDisk: true, choices: choices})
	}
	path, _ = filepath.Abs(path)
	summary, detail := "Cannot read the policy", fmt.Sprintf("%s: %v.", path, cause(err))
	if errors.Is(err, fs.ErrNotExist) {
		summary = "No policy file"
		detail = path + " does not exist. " + noPolicyAdvice
	}
	return nil, &refusal{notes: []Warning{{Summary: summary, Detail: detail}}, cause: err}
}

// Parse is Load for text that need not be on disk yet.
func Parse(text []byte, path string) (*Policy, error) { return parse(text, path, new(source)) }

func parse(text []byte, path string, s *source) (*Policy, error) {
	p := New("")
	p.File, p.source = anchored(path), s
	problems, whole := decode(text, path, p)
	if whole {
		problems = append(problems, p.normalize(true)...)
	}
	if len(problems) > 0 {
		return nil, s.refuse(problems)
	}
	p.checked = p.Digest()
	p.loaded = fingerprint{s.sha256(), p.checked}
	return p, nil
}
