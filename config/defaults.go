package config

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/internal/userdir"
	"github.com/toolhost/toolhost/internal/workspace"
)

const (
	kib = 1 << 10
	mib = 1 << 20
)

// New returns the policy for root with every other setting at its default. It
// allows nothing yet.
func New(root string) *Policy {
	return &Policy{
		Process: Process{
			Root:                root,
			DefaultWorkdir:      ".",
			Backend:             LocalSpawn,
			RequiredConfinement: governance.Baseline,
			UseProcessTree:      true,
		},
		HardeningProfile: governance.Baseline,
		Environment:      Environment{Base: map[string]string{}},
		Limits: Limits{
			Timeout:           30 * time.Second,
			StdinBytes:        mib,
			StdoutBytes:       mib,
			StderrBytes:       mib,
			ArgumentCount:     256,
			ArgumentBytes:     256 * kib,
			EnvironmentCount:  256,
			EnvironmentBytes:  64 * kib,
			ModelOutputBytes:  24 * kib,
			StoredOutputBytes: 16 * mib,
			RetentionBytes:    256 * mib,
			Concurrency:       16,
			JobTimeout:        8 * time.Hour,
			JobCount:          16,
		},
		Shell:    governance.Shell{Executable: platformShell(), Approval: governance.AskAlways},
		Tools:    governance.Tools{DefaultMode: governance.Deny, Tier: governance.DefaultTier},
		Profiles: map[string]governance.Profile{DefaultProfile: {}},
		Approval: Approval{UntrustedRequiresApproval: true, Timeout: 10 * time.Minute},
		Patterns: map[string]string{},
		Backends: map[string]Backend{},
		Nodes:    map[string]Node{},
	}
}

func platformShell() string {
	if runtime.GOOS != "windows" {
		return "/bin/sh"
	}
	system := os.Getenv("SystemRoot")
	if !filepath.IsAbs(system) {
		system = `C:\Windows`
	}
	return filepath.Join(system, "System32", "cmd.exe")
}

// HostPath returns the value of host_path: the absolute, existing folders of
// this process's PATH, less those under root, where a program could be planted.
func HostPath(root string) []string {
	root = realPath(root)
	var folders []string
	for _, folder := range filepath.SplitList(os.Getenv("PATH")) {
		folder = filepath.Clean(folder)
		if filepath.IsAbs(folder) && utf8.ValidString(folder) && !slices.Contains(folders, folder) &&
			isFolder(folder) && !passesThrough(root, folder) {
			folders = append(folders, folder)
		}
	}
	return folders
}

// passesThrough reports whether the way to path leads through root. A link in
// the root counts even if it points outside, as it can be repointed.
func passesThrough(root, path string) bool {
	at := filepath.VolumeName(path) + string(filepath.Separator)
	for name := range strings.SplitSeq(strings.TrimPrefix(path, at), string(filepath.Separator)) {
		var err error
		if at, err = workspace.Resolve(at, name); err != nil || workspace.Under(root, at) {
			return true
		}
	}
	return false
}

// realPath makes path absolute and, where it can, free of links.
func realPath(path string) string {
	path, _ = filepath.Abs(path)
	if resolved, err := workspace.Resolve(path, path); err == nil {
		return resolved
	}
	return path
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// defaultStateDir names a folder of the policy's own, such as "shop-1f0c…".
func (p *Policy) defaultStateDir() (string, error) {
	base, err := userdir.Path()
	if err != nil {
		return "", err
	}
	owner, project := p.Process.Root, p.Process.Root
	if p.File != "" {
		owner = realPath(p.File)
		project = filepath.Dir(owner)
	}
	name := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return '-'
	}, strings.ToLower(filepath.Base(project)))
	// Sockets live in the folder, and their paths must stay short.
	name = name[:min(len(name), 20)] + "-" + hexSHA256([]byte(owner))[:12]
	return filepath.Join(base, strings.TrimLeft(name, "-")), nil
}
