// Package mask is the output filter of one host or job. It adds the secrets in
// the project's .env files to the fixed ones, and follows those files as they change.
package mask

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/toolhost/toolhost/host/internal/dotenv"
	"github.com/toolhost/toolhost/redaction"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// maxLineBytes bounds another's words where they stand in a status or a trace.
const maxLineBytes = 2 << 10

// Settings are all that it takes to make a Filter.
type Settings struct {
	Secrets  []redaction.Secret
	Patterns map[string]string
	Limits   evidence.Limits
	// Root is searched for .env files, and StateDir keeps the list of those found.
	Root     string
	StateDir string
	// SearchPaths have the programs whose names a record must show.
	SearchPaths []string
}

// Filter is safe for concurrent use. It knows the .env files as they were at the
// last Refresh.
type Filter struct {
	settings Settings
	files    *dotenv.Finder
	current  atomic.Pointer[generation]
	// refreshing keeps an older generation from replacing a newer one, and guards the fields below.
	refreshing     sync.Mutex
	added, inFiles []redaction.Secret
}

// generation is the filter for one version of the files' secrets.
type generation struct {
	version   int
	secrets   []redaction.Secret
	redactor  *redaction.Redactor
	sanitizer *evidence.Sanitizer
}

// New fails if a pattern does not compile. It reads no file.
func New(settings Settings) (*Filter, error) {
	f := &Filter{settings: settings, files: dotenv.New(settings.Root, settings.StateDir)}
	return f, f.build(nil, 0)
}

func (f *Filter) build(fileSecrets []redaction.Secret, version int) error {
	f.inFiles = fileSecrets
	secrets := slices.Concat(f.settings.Secrets, f.added)
	for _, secret := range fileSecrets {
		secrets = append(secrets, redaction.AsPassphrase(secret, f.isProgram))
	}
	redactor, err := redaction.New(secrets, f.settings.Patterns)
	if err != nil {
		return err
	}
	f.current.Store(&generation{version, secrets, redactor, evidence.NewSanitizer(redactor, f.settings.Limits)})
	return nil
}

func (f *Filter) isProgram(name string) bool {
	return slices.ContainsFunc(f.settings.SearchPaths, func(dir string) bool {
		_, err := exec.LookPath(filepath.Join(dir, name))
		return err == nil
	})
}

// Refresh takes in what has changed in the .env files. Even in a large project,
// it sees a new file at or near one of the hints, which are absolute paths.
func (f *Filter) Refresh(hints ...string) {
	f.refreshing.Lock()
	defer f.refreshing.Unlock()
	secrets, version := f.files.Secrets(hints...)
	if version != f.current.Load().version {
		_ = f.build(secrets, version) // Only a pattern can fail, and New has compiled those.
	}
}

// Add masks more secrets in all text from now on, and in the streams that begin later.
func (f *Filter) Add(secrets []redaction.Secret) {
	f.refreshing.Lock()
	defer f.refreshing.Unlock()
	known := len(f.added)
	for _, secret := range secrets {
		if !slices.Contains(f.added, secret) {
			f.added = append(f.added, secret)
		}
	}
	if len(f.added) > known {
		_ = f.build(f.inFiles, f.current.Load().version) // Only a pattern can fail, and New has compiled those.
	}
}

// Settings returns what makes the same Filter in another process.
func (f *Filter) Settings() Settings {
	f.refreshing.Lock()
	defer f.refreshing.Unlock()
	settings := f.settings
	settings.Secrets = slices.Concat(settings.Secrets, f.added)
	return settings
}

// Redactor returns the redactor for the secrets known now.
func (f *Filter) Redactor() *redaction.Redactor { return f.current.Load().redactor }

// With returns a redactor for the secrets known now, and some more.
func (f *Filter) With(more []redaction.Secret) *redaction.Redactor {
	now := f.current.Load()
	redactor, err := redaction.New(slices.Concat(now.secrets, more), f.settings.Patterns)
	if err != nil {
		return now.redactor // Only a pattern can fail, and New has compiled those.
	}
	return redactor
}

// Sanitizer returns the sanitizer for the secrets known now.
func (f *Filter) Sanitizer() *evidence.Sanitizer { return f.current.Load().sanitizer }

// Envelope filters a result, and cuts its streams to the limits.
func (f *Filter) Envelope(result evidence.Envelope) evidence.Envelope {
	return f.Sanitizer().Sanitize(result)
}

// Text masks the secrets in text, and makes it safe for a terminal or a model.
func (f *Filter) Text(text string) string {
	text, _ = f.Redactor().Text(text)
	return text
}

var lineBreaks = strings.NewReplacer("\n", " ", "\r", " ")

// Line is Text for words that must not pass for a line of their own.
func (f *Filter) Line(text string) string {
	text = f.Text(text)
	if strings.ContainsAny(text, "\n\r") {
		text = f.Text(lineBreaks.Replace(text)) // Joined lines can spell a secret.
	}
	if len(text) > maxLineBytes {
		text = strings.ToValidUTF8(text[:maxLineBytes], "") + "…"
	}
	return text
}
