// Package connect works out the edits that make an agent run its commands through
// toolhost in one project, and the edits that take those back.
package connect

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/toolhost/toolhost/internal/skill"
	"github.com/toolhost/toolhost/internal/statefile"
	"github.com/toolhost/toolhost/internal/workspace"
)

const (
	formatVersion = 1
	byteOrderMark = "\ufeff"
	maxFileBytes  = 1 << 20
)

// Project is where an agent is set up.
type Project struct {
	// Dir has the policy, and is free of links. StateDir is the policy's.
	Dir, StateDir string
}

// Edit is a change to one file.
type Edit struct {
	// Name is from the project's folder, and Path is absolute and free of links.
	Name, Path string
	// Content is nil if the file is to be deleted.
	Content []byte
	// Settings describes those that are written, or what a removal could not restore.
	Settings []string
}

// earlier is what a file had before toolhost was connected, so far as it was then
// changed or would be. It maps a path to the text of its value, which is empty for a
// table, a list or an item. The empty path stands for the file itself.
type earlier map[string]string

func (p Project) recordPath(agent Agent) string {
	return filepath.Join(p.StateDir, "agents", agent.Name+".json")
}

// recorded returns what the agent's files had before, by their names.
func (p Project) recorded(agent Agent) (map[string]earlier, error) {
	record, err := statefile.Read[map[string]earlier](p.recordPath(agent), formatVersion)
	if errors.Is(err, fs.ErrNotExist) {
		return map[string]earlier{}, nil
	}
	return record, err
}

// Connect returns the edits that are still needed to connect an agent, and notes what
// they replace. It fails if any of the agent's files cannot be edited.
func (p Project) Connect(agent Agent, server Server, skillText string) ([]Edit, error) {
	files, err := p.open(agent, server)
	if err != nil {
		return nil, err
	}
	entry := path{agent.servers, serverName}
	if main := files[0]; main.has(entry) && !main.has(entry.then("command")) {
		return nil, fmt.Errorf("%s has a server named %s that is not started by a command; remove or rename it", main.name, serverName)
	}
	record, err := p.recorded(agent)
	if err != nil {
		return nil, err
	}
	wasConnected := files[0].isConnected(entry)
	var edits []Edit
	for i, f := range files {
		before := f.earlier()
		written, err := f.apply()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.name, err)
		}
		if len(written) > 0 {
			edits = append(edits, Edit{f.name, f.path, []byte(f.mark + f.String()), written})
		}
		// A clone comes connected, but for the files that are not committed.
		isNew := i > 0 && len(written) > 0 && record[f.name] == nil
		if !wasConnected || isNew {
			record[f.name] = before
		}
	}
	old, err := p.read(agent.skillName())
	if err != nil {
		return nil, err
	}
	if strings.ReplaceAll(old.text, "\r\n", "\n") != skillText {
		if old.exists && !isOurSkill(old.text) {
			return nil, fmt.Errorf("%s was not written by toolhost; move it away", agent.skillName())
		}
		edits = append(edits, Edit{Name: agent.skillName(), Path: old.path, Content: []byte(skillText)})
	}
	return edits, statefile.Write(p.recordPath(agent), formatVersion, record)
}

// Remove returns the edits that take Connect's back. If that was done on another
// machine, it is not known what was there before, and all of its settings go.
func (p Project) Remove(agent Agent, server Server) ([]Edit, error) {
	files, err := p.open(agent, server)
	if err != nil {
		return nil, err
	}
	record, err := p.recorded(agent)
	if err != nil {
		return nil, err
	}
	entry := path{agent.servers, serverName}
	if len(record) == 0 && !files[0].isConnected(entry) {
		files = nil // Whatever they have is the user's own.
	}
	var edits []Edit
	for _, f := range files {
		text := f.String()
		if err := f.takeBack(entry, record[f.name]); err != nil {
			return nil, fmt.Errorf("%s: %w", f.name, err)
		}
		_, existed := record[f.name][""]
		rest := strings.TrimSpace(f.String())
		var warning []string
		if record[f.name] == nil {
			warning = []string{"It was connected on another machine, so a setting that it had before may be gone too. Check the diff."}
		}
		switch {
		case f.String() == text:
		case !existed && (rest == "" || rest == "{}"):
			edits = append(edits, Edit{Name: f.name, Path: f.path})
		default:
			edits = append(edits, Edit{Name: f.name, Path: f.path, Content: []byte(f.mark + f.String()), Settings: warning})
		}
	}
	old, err := p.read(agent.skillName())
	if isOurSkill(old.text) {
		edits = append(edits, Edit{Name: agent.skillName(), Path: old.path})
	}
	return edits, err
}

// Contents returns what each path is to hold after some edits. The folders above a
// deleted file hold nothing either, so that they go if they are then empty.
func (p Project) Contents(edits []Edit) map[string][]byte {
	contents := map[string][]byte{}
	for _, edit := range edits {
		contents[edit.Path] = edit.Content
		for folder := filepath.Dir(edit.Path); edit.Content == nil && len(folder) > len(p.Dir); folder = filepath.Dir(folder) {
			contents[folder] = nil
		}
	}
	return contents
}

// Forget drops the note of what was replaced, once Remove's edits have been made.
func (p Project) Forget(agent Agent) error {
	err := os.Remove(p.recordPath(agent))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (a Agent) skillName() string { return a.folder + "/skills/" + serverName + "/SKILL.md" }

func isOurSkill(text string) bool { return strings.Contains(text, skill.Signature) }

// stored is a file as it was found.
type stored struct {
	path   string
	exists bool
	// text comes after mark, which is any byte-order mark.
	mark, text string
}

// read follows links, but not out of the project: a clone could aim one at any file of the user's.
func (p Project) read(name string) (stored, error) {
	target, err := resolve(filepath.Join(p.Dir, name))
	if err != nil {
		return stored{}, fmt.Errorf("%s: %w", name, err)
	}
	if !workspace.Under(p.Dir, target) {
		return stored{}, fmt.Errorf("a link leads %s out of the project, to %q; replace it with a copy", name, target)
	}
	info, err := os.Stat(target)
	if errors.Is(err, fs.ErrNotExist) {
		return stored{path: target}, nil
	}
	if err == nil && (!info.Mode().IsRegular() || info.Size() > maxFileBytes) {
		return stored{}, fmt.Errorf("%s is not a plain file of at most %d bytes", name, maxFileBytes)
	}
	data, err := os.ReadFile(target)
	text := strings.TrimPrefix(string(data), byteOrderMark)
	return stored{path: target, exists: true, mark: string(data[:len(data)-len(text)]), text: text}, err
}

// resolve follows the links in a path whose end need not exist.
func resolve(name string) (string, error) {
	if _, err := os.Lstat(name); !errors.Is(err, fs.ErrNotExist) {
		return filepath.EvalSymlinks(name)
	}
	folder, err := resolve(filepath.Dir(name))
	return filepath.Join(folder, filepath.Base(name)), err
}

func (p Project) open(agent Agent, server Server) (files []openFile, _ error) {
	for _, f := range agent.files(server) {
		found, err := p.read(f.name)
		if err != nil {
			return nil, err
		}
		if !utf8.ValidString(found.text) {
			return nil, fmt.Errorf("%s is not UTF-8 text; save it as that", f.name)
		}
		doc, err := f.parse(found.text)
		if err != nil {
			return nil, fmt.Errorf("%s cannot be read: %w; put that right first", f.name, err)
		}
		if f.failsOnMark {
			found.mark = ""
		}
		files = append(files, openFile{f, found, doc})
	}
	return files, nil
}

// openFile is a file that is being edited.
type openFile struct {
	file
	stored
	document
}

// isConnected tells Connect's entry from one that was made by hand.
func (f openFile) isConnected(entry path) bool {
	return f.has(entry.then("args", "-C")) && f.has(entry.then("args", "."))
}

func (f openFile) earlier() earlier {
	before := earlier{}
	if !f.exists {
		return before
	}
	for _, s := range f.settings {
		for depth := 0; depth <= len(s.at) && f.has(s.at[:depth]); depth++ {
			before[s.at[:depth].String()] = ""
		}
		if s.value != "" && f.has(s.at) {
			before[s.at.String()] = f.get(s.at)
		}
	}
	return before
}

// apply writes the settings that are not as they should be, and describes them.
func (f openFile) apply() (written []string, err error) {
	for _, s := range f.settings {
		list, item := s.at.split()
		switch {
		case s.value == "" && !f.has(s.at):
			err = f.add(s.at)
			if last := len(written) - 1; last >= 0 && strings.HasPrefix(written[last], list.String()+" +") {
				written[last] += ", " + item
			} else {
				written = append(written, list.String()+" + "+item)
			}
		case s.value != "" && !f.equals(s.at, s.value):
			err = f.set(s.at, s.value)
			written = append(written, s.at.String()+" = "+s.value)
		}
		if err != nil {
			return nil, err
		}
	}
	return written, nil
}

// takeBack puts each setting back as it was before, and removes the tables and lists
// that were made for it. If the server's entry is new, all of that goes.
func (f openFile) takeBack(entry path, before earlier) error {
	for _, s := range slices.Backward(f.settings) {
		for depth := len(s.at); depth > 0; depth-- {
			at := s.at[:depth]
			value, existed := before[at.String()]
			var err error
			switch {
			case !f.has(at):
			case existed && value != "":
				err = f.set(at, value)
			case !existed && (depth == len(s.at) || f.isEmpty(at) || slices.Equal(at, entry)):
				err = f.remove(at)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
