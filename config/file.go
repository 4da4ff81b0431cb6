package config

// This file reads and parses one file of a policy.

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
)

// A file is the policy's own file, one that it includes, or a built-in pack.
type file struct {
	// name is what messages call it, and path is absolute. A pack has no path.
	name, path string
	text       []byte
	body       hcl.Body
	// parent is the file that first included it, and below are all that it includes, at any depth.
	parent *file
	below  map[*file]bool
	// pack is the name of a built-in pack.
	pack string
}

// outranks reports whether f's settings take the place of other's.
func (f *file) outranks(other *file) bool { return other == f || other.pack != "" || f.below[other] }

// takeIn notes that f includes other, whose own includes are known by now.
func (f *file) takeIn(other *file) {
	f.below[other] = true
	maps.Copy(f.below, other.below)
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

// parse sets the file's text and body. After any problem it has no body.
func (f *file) parse(text []byte) []problem {
	if len(text) > maxFileBytes {
		return []problem{{file: f.name, summary: "Policy too large",
			detail: "A policy file may have at most 1 MiB. Check that this is the right file, or shorten it."}}
	}
	f.text = bytes.ReplaceAll(bytes.TrimPrefix(text, []byte("\uFEFF")), []byte("\r\n"), []byte("\n"))
	body, diagnostics := f.syntax()
	if !diagnostics.HasErrors() {
		f.body = body
		return nil
	}
	problems := fromHCL(diagnostics)
	for i := range problems {
		problems[i].file = f.name
	}
	return problems
}

func (f *file) isJSON() bool { return strings.EqualFold(filepath.Ext(f.name), ".json") }

func (f *file) syntax() (hcl.Body, hcl.Diagnostics) {
	if !utf8.Valid(f.text) || bytes.IndexByte(f.text, 0) >= 0 {
		return nil, f.notUTF8()
	}
	// A comment would run on past it, over settings that an editor shows as live.
	if at := bytes.IndexByte(f.text, '\r'); at >= 0 && !f.isJSON() {
		return nil, failure(span(at, at+1), "Unsupported line ending", "This line ends in a lone carriage return. Save the file with LF or CRLF line endings.")
	}
	if diagnostics := checkPieces(f.text); diagnostics != nil {
		return nil, diagnostics
	}
	if f.isJSON() {
		if diagnostics := checkJSON(f.text); diagnostics != nil {
			return nil, diagnostics
		}
		parsed, diagnostics := hcljson.Parse(f.text, f.name)
		return parsed.Body, diagnostics
	}
	// Measuring takes as long as parsing, which an everyday policy is spared.
	if looksOrdinary(f.text) {
		if parsed, diagnostics := hclsyntax.ParseConfig(f.text, f.name, hcl.InitialPos); !diagnostics.HasErrors() {
			return parsed.Body, nil
		}
	}
	if diagnostics := checkTokens(hclsyntax.LexConfig(f.text, f.name, hcl.InitialPos)); diagnostics != nil {
		return nil, diagnostics
	}
	parsed, diagnostics := hclsyntax.ParseConfig(f.text, f.name, hcl.InitialPos)
	return parsed.Body, diagnostics
}

func (f *file) notUTF8() hcl.Diagnostics {
	at := bytes.IndexFunc(f.text, func(r rune) bool { return r == 0 || r == utf8.RuneError })
	return failure(span(at, at+1), "The policy is not UTF-8 text",
		"It may have been saved as UTF-16 or in a Windows code page. Save it again as UTF-8.")
}
