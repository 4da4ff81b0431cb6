package sdk

// This file is for backends whose programs do not have the host's files.

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/toolhost/toolhost/sdk/proto"
)

// The capabilities of a backend that runs programs elsewhere.
const (
	// OwnsFiles says that programs run on Description.Machine, and that the backend
	// is an Inspector. A policy names such a backend in a node block.
	OwnsFiles Capability = "own_files"
	// Concurrent says that one plugin process takes any number of calls at once.
	// It cannot go with CarriesNetwork.
	Concurrent Capability = "concurrent"
	// GuardsFiles says that a backend which owns its files takes back changes to the
	// guarded ones, Setup.Guard among them, and reports that in Exit.Notes.
	GuardsFiles Capability = "guards"
)

// digestTimeout bounds a Query for digests, which reads whole files.
const digestTimeout = time.Minute

// Machine is where programs run that do not have the host's files. Its paths are
// absolute, with slashes. The paths in the Setup are still the host's: one under
// Setup.Root means the same place under this Root.
type Machine struct {
	// Root has no links. It and SearchPaths take the place of the policy's.
	Root        string
	SearchPaths []string
	// Environment is what every program starts with, as KEY=VALUE. The host adds
	// the policy's own variables, and sends the whole in each Spec.
	Environment []string
	// Probed is what probe.Run has found on that machine. The host reports no more.
	Probed Enforcement
}

// Inspector is a Backend with the capability OwnsFiles. The host resolves programs,
// workdirs, pins and path rules by asking it.
type Inspector interface {
	// Inspect returns one File for each path. It may be called at any time after Describe.
	Inspect(ctx context.Context, query Query) ([]File, error)
}

// Query asks what is at some paths.
type Query struct {
	// Paths are absolute, but may hold links and "..", and need not exist.
	Paths []string
	// Digests asks for File.SHA256, and Entries for File.Entries.
	Digests, Entries bool
}

// File is what is at a path. All but Exists is about where its links lead.
type File struct {
	// Target is the path without links and "..", walked as the kernel would. Names that
	// do not exist stay as they are. It is empty if the walk fails, as in a loop of links.
	Target string
	// Exists says that its folder has an entry of that name, if only a dangling link.
	Exists   bool
	Kind     FileKind
	Size     int64
	Modified time.Time
	// SHA256 is in hex, for a program or a regular file under the root.
	SHA256 string
	// Entries are the names in a folder under the root. AllEntries says that they are
	// all that a program could list there. Without it, globs in the folder ask.
	Entries    []string
	AllEntries bool
}

// FileKind says what a File is.
type FileKind int

// The kinds. A Program is a regular file that may be executed.
const (
	Missing FileKind = iota
	Folder
	Program
	OtherFile
)

// inspect returns a *LostError if the backend is gone, or does not answer in time.
func (c *caller) inspect(ctx context.Context, query Query) ([]File, error) {
	patience := startTimeout
	if query.Digests {
		patience = digestTimeout
	}
	silent := &LostError{fmt.Sprintf("it did not answer within %s", patience)}
	// A deadline would travel to the backend, which might report it as a failure of its own.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer time.AfterFunc(patience, func() { cancel(silent) }).Stop()
	answer, err := c.service.Inspect(ctx, &proto.Query{Paths: convertAll[[]byte](query.Paths), Digests: query.Digests, Entries: query.Entries})
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case status.Code(err) == codes.Unavailable:
		return nil, &LostError{"the connection is gone"}
	case err != nil:
		return nil, plainError(err)
	case len(answer.GetFiles()) != len(query.Paths):
		return nil, errors.New("it broke the protocol: its answer does not have one file for each path")
	}
	files := make([]File, len(query.Paths))
	for i, f := range answer.GetFiles() {
		files[i] = File{
			Target: string(f.GetTarget()), Exists: f.GetExists(), Kind: FileKind(f.GetKind()), Size: f.GetSize(),
			Modified: time.Unix(0, f.GetModifiedNs()), SHA256: f.GetSha256(), Entries: convertList(f.GetEntries()), AllEntries: f.GetAllEntries(),
		}
	}
	return files, nil
}

func encodeAnswer(files []File) *proto.Answer {
	answer := new(proto.Answer)
	for _, f := range files {
		answer.Files = append(answer.Files, &proto.File{
			Target: []byte(f.Target), Exists: f.Exists, Kind: proto.Kind(f.Kind), Size: f.Size,
			ModifiedNs: f.Modified.UnixNano(), Sha256: f.SHA256, Entries: convertAll[[]byte](f.Entries), AllEntries: f.AllEntries,
		})
	}
	return answer
}

func encodeMachine(m Machine) *proto.Machine {
	if m.Root == "" {
		return nil
	}
	return &proto.Machine{
		Root: []byte(m.Root), SearchPaths: convertAll[[]byte](m.SearchPaths), Environment: convertAll[[]byte](m.Environment),
		Probed: encodeEnforcement(m.Probed),
	}
}

func decodeMachine(m *proto.Machine) Machine {
	return Machine{string(m.GetRoot()), convertList(m.GetSearchPaths()), convertList(m.GetEnvironment()), decodeEnforcement(m.GetProbed())}
}

// convertList returns nil for an empty list.
func convertList(list [][]byte) []string {
	if len(list) == 0 {
		return nil
	}
	return convertAll[string](list)
}
