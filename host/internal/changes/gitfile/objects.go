package gitfile

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha1" //nolint:gosec // Git names its objects by it.
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const (
	gitTimeout     = 10 * time.Second
	maxObjectBytes = 16 << 20
)

// Reader runs git on a repository's objects alone. Git gets an empty repository of
// our own, so that none of the real one's settings, hooks, grafts or replacements count.
type Reader struct {
	// Git is a git that no confined program can have written, or empty if there is none.
	Git string
	// Scratch is a private folder for those empty repositories.
	Scratch string
}

func (r Reader) command(ctx context.Context, gitDir, sampleID string, arguments ...string) (*exec.Cmd, error) {
	if r.Git == "" {
		return nil, errors.New("there is no git outside the project")
	}
	format, settings := "sha1", ""
	if len(sampleID) == 2*sha256.Size {
		format, settings = "sha256", "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
	}
	empty := filepath.Join(r.Scratch, format)
	err := errors.Join(
		os.MkdirAll(filepath.Join(empty, "refs"), 0o700),
		writeOnce(filepath.Join(empty, "config"), settings),
		writeOnce(filepath.Join(empty, "HEAD"), "ref: refs/heads/main\n"))
	cmd := exec.CommandContext(ctx, r.Git, append([]string{"-c", "core.commitGraph=false"}, arguments...)...)
	cmd.Dir, cmd.WaitDelay = empty, time.Second
	cmd.Env = []string{
		"GIT_DIR=" + empty, "GIT_OBJECT_DIRECTORY=" + filepath.Join(gitDir, "objects"), "GIT_SHALLOW_FILE=" + filepath.Join(gitDir, "shallow"),
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull,
	}
	return cmd, err
}

func writeOnce(path, text string) error {
	if info, err := os.Stat(path); err == nil && info.Size() == int64(len(text)) {
		return nil
	}
	return os.WriteFile(path, []byte(text), 0o600)
}

// NewCommits lists at most limit commits that the tips lead to, and the old tips do not.
func (r Reader) NewCommits(gitDir string, tips, oldTips []string, limit int) ([]string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), gitTimeout)
	defer cancel()
	cmd, err := r.command(ctx, gitDir, tips[0], "rev-list", "--ignore-missing", fmt.Sprint("--max-count=", limit), "--stdin")
	if err != nil {
		return nil, err
	}
	cmd.Stdin = strings.NewReader(strings.Join(append([]string{strings.Join(tips, "\n")}, oldTips...), "\n^") + "\n")
	list, err := cmd.Output()
	return strings.Fields(string(list)), err
}

// Objects reads one repository's objects, and checks each against its name, since
// a program can overwrite one. It is not safe for concurrent use.
type Objects struct {
	requests io.Writer
	replies  *bufio.Reader
	end      func()
	read     map[string][]byte
}

// Open starts to read the objects in gitDir, whose names are as long as sampleID.
func (r Reader) Open(gitDir, sampleID string) (*Objects, error) {
	ctx, cancel := context.WithTimeout(context.Background(), gitTimeout)
	cmd, err := r.command(ctx, gitDir, sampleID, "cat-file", "--batch")
	if err != nil {
		cancel()
		return nil, err
	}
	requests, inErr := cmd.StdinPipe()
	replies, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		cancel()
		return nil, err
	}
	end := func() {
		cancel()
		_ = cmd.Wait()
	}
	return &Objects{requests, bufio.NewReader(replies), end, map[string][]byte{}}, nil
}

// Close ends git.
func (o *Objects) Close() { o.end() }

// ObjectID returns git's name for an object, by the hash whose names are as long as sampleID.
func ObjectID(kind string, content []byte, sampleID string) string {
	sum := sha1.New() //nolint:gosec // Git names its objects by it.
	if len(sampleID) == 2*sha256.Size {
		sum = sha256.New()
	}
	fmt.Fprintf(sum, "%s %d\x00", kind, len(content))
	sum.Write(content)
	return hex.EncodeToString(sum.Sum(nil))
}

// IsID reports whether text has the form of an object's name.
func IsID(text string) bool {
	return (len(text) == 2*sha1.Size || len(text) == 2*sha256.Size) && strings.Trim(text, "0123456789abcdef") == ""
}

// get returns an object's content after its kind and a newline, or nil.
func (o *Objects) get(id string) []byte {
	if object, ok := o.read[id]; ok || !IsID(id) {
		return object
	}
	o.read[id] = nil
	fmt.Fprintln(o.requests, id)
	header, _ := o.replies.ReadString('\n')
	var kind string
	var size int
	if _, err := fmt.Sscanf(header, id+" %s %d", &kind, &size); err != nil {
		return nil
	}
	if size > maxObjectBytes {
		_, _ = o.replies.Discard(size + 1)
		return nil
	}
	content := make([]byte, size+1)
	if _, err := io.ReadFull(o.replies, content); err == nil && ObjectID(kind, content[:size], id) == id {
		o.read[id] = append([]byte(kind+"\n"), content[:size]...)
	}
	return o.read[id]
}

// Commit is what a commit leads to. A tag reads as a commit with no tree, whose
// parent is what it names.
type Commit struct {
	Tree    string
	Parents []string
}

// Commit returns false if the object is missing or false.
func (o *Objects) Commit(id string) (c Commit, ok bool) {
	header, _, _ := bytes.Cut(o.get(id), []byte("\n\n"))
	kind, fields, _ := strings.Cut(string(header), "\n")
	for line := range strings.SplitSeq(fields, "\n") {
		name, value, _ := strings.Cut(line, " ")
		switch {
		case name == "tree" && c.Tree == "" && kind == "commit":
			c.Tree = value
		case name == "parent", name == "object":
			c.Parents = append(c.Parents, value)
		}
	}
	return c, kind == "commit" || kind == "tag"
}

// The modes of the entries of a tree.
const (
	ModeFile       = "100644"
	ModeExecutable = "100755"
	ModeLink       = "120000"
	ModeFolder     = "40000"
	ModeSubmodule  = "160000"
)

// TreeEntry is a name in a tree. The zero value is a name that is not there.
type TreeEntry struct{ Mode, ID string }

// Entry looks a name up in a tree. It returns false if the tree is missing or false.
func (o *Objects) Entry(tree, name string) (TreeEntry, bool) {
	rest, ok := bytes.CutPrefix(o.get(tree), []byte("tree\n"))
	for len(rest) > 0 && ok {
		head, tail, _ := bytes.Cut(rest, []byte{0})
		mode, found, _ := bytes.Cut(head, []byte{' '})
		if len(tail) < len(tree)/2 {
			return TreeEntry{}, false
		}
		if string(found) == name {
			return TreeEntry{string(mode), hex.EncodeToString(tail[:len(tree)/2])}, true
		}
		rest = tail[len(tree)/2:]
	}
	return TreeEntry{}, ok
}
