package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
)

const noPolicyAdvice = "Run `toolhost init` to write a starter policy, or name another file with --config or TOOLHOST_CONFIG."

// Load reads and validates the policy file at path. A name that ends in .json
// is in HCL's JSON syntax. The error's text shows every problem in the file,
// each with its line and its remedy.
func Load(path string) (*Policy, error) {
	text, err := readFile(path)
	if err == nil {
		return (&source{name: path, onDisk: true}).parse(text)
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
func Parse(text []byte, path string) (*Policy, error) {
	return (&source{name: path}).parse(text)
}

func readFile(path string) ([]byte, error) {
	// Opening a pipe would wait for its writer.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("not a regular file; name the policy file itself")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(io.LimitReader(file, maxFileBytes+1))
}

// cause strips the operation and path from a file error.
func cause(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	return err
}

func (s *source) parse(text []byte) (*Policy, error) {
	if len(text) > maxFileBytes {
		return nil, s.refuse([]problem{{summary: "Policy too large",
			detail: "A policy file may have at most 1 MiB. Check that this is the right file, or shorten it."}})
	}
	s.text = bytes.ReplaceAll(bytes.TrimPrefix(text, []byte("\uFEFF")), []byte("\r\n"), []byte("\n"))
	body, diagnostics := s.syntax()
	if diagnostics.HasErrors() {
		return nil, s.refuse(fromHCL(diagnostics))
	}
	p := New("")
	p.File, p.source = s.name, s
	p.anchorFile()
	problems := decode(body, p)
	if problems = append(problems, p.normalize()...); len(problems) > 0 {
		return nil, s.refuse(problems)
	}
	p.checked = p.Digest()
	p.loaded = fingerprint{hexSHA256(s.text), p.checked}
	return p, nil
}

func (s *source) isJSON() bool { return strings.EqualFold(filepath.Ext(s.name), ".json") }

func (s *source) syntax() (hcl.Body, hcl.Diagnostics) {
	if !utf8.Valid(s.text) || bytes.IndexByte(s.text, 0) >= 0 {
		return nil, s.notUTF8()
	}
	// A comment would run on past it, over settings that an editor shows as live.
	if at := bytes.IndexByte(s.text, '\r'); at >= 0 && !s.isJSON() {
		return nil, failure(span(at, at+1), "Unsupported line ending", "This line ends in a lone carriage return. Save the file with LF or CRLF line endings.")
	}
	if diagnostics := checkPieces(s.text); diagnostics != nil {
		return nil, diagnostics
	}
	if s.isJSON() {
		if diagnostics := checkJSON(s.text); diagnostics != nil {
			return nil, diagnostics
		}
		file, diagnostics := hcljson.Parse(s.text, s.name)
		return file.Body, diagnostics
	}
	// Measuring takes as long as parsing, which an everyday policy is spared.
	if looksOrdinary(s.text) {
		if file, diagnostics := hclsyntax.ParseConfig(s.text, s.name, hcl.InitialPos); !diagnostics.HasErrors() {
			return file.Body, nil
		}
	}
	if diagnostics := checkTokens(hclsyntax.LexConfig(s.text, s.name, hcl.InitialPos)); diagnostics != nil {
		return nil, diagnostics
	}
	file, diagnostics := hclsyntax.ParseConfig(s.text, s.name, hcl.InitialPos)
	return file.Body, diagnostics
}

func (s *source) notUTF8() hcl.Diagnostics {
	at := bytes.IndexFunc(s.text, func(r rune) bool { return r == 0 || r == utf8.RuneError })
	return failure(span(at, at+1), "The policy is not UTF-8 text",
		"It may have been saved as UTF-16 or in a Windows code page. Save it again as UTF-8.")
}
