package sdk

import (
	"slices"

	"github.com/toolhost/toolhost/sdk/proto"
)

// Files is what one program gets beyond the Sandbox of its Setup. No other program
// may get it. Unless it is zero, it needs the capability CallFiles.
type Files struct {
	// Read, Write and Protect add to the Sandbox's lists, whose Hide still holds. A Read
	// or Write path exists and has no links. If that has changed, the launch must fail.
	Read, Write, Protect []string
	Placed               []Placed
	// FreshHome says that its home starts empty, and that no other program sees it.
	FreshHome bool
}

// Placed is a file of the host's own that a program finds at another path. It is
// read-only, but a socket takes connections. One that is missing is left out.
type Placed struct{ Path, At string }

// IsZero reports whether f adds nothing.
func (f Files) IsZero() bool { return f.Equal(Files{}) }

// Equal reports whether f and other are the same.
func (f Files) Equal(other Files) bool {
	return slices.Equal(f.Read, other.Read) && slices.Equal(f.Write, other.Write) && slices.Equal(f.Protect, other.Protect) &&
		slices.Equal(f.Placed, other.Placed) && f.FreshHome == other.FreshHome
}

func encodeFiles(f Files) *proto.Files {
	if f.IsZero() {
		return nil
	}
	encoded := &proto.Files{
		Read: convertAll[[]byte](f.Read), Write: convertAll[[]byte](f.Write), Protect: convertAll[[]byte](f.Protect), FreshHome: f.FreshHome,
	}
	for _, p := range f.Placed {
		encoded.Placed = append(encoded.Placed, &proto.Placed{Path: []byte(p.Path), At: []byte(p.At)})
	}
	return encoded
}

func decodeFiles(encoded *proto.Files) Files {
	if encoded == nil {
		return Files{}
	}
	f := Files{
		Read: convertAll[string](encoded.GetRead()), Write: convertAll[string](encoded.GetWrite()),
		Protect: convertAll[string](encoded.GetProtect()), FreshHome: encoded.GetFreshHome(),
	}
	for _, p := range encoded.GetPlaced() {
		f.Placed = append(f.Placed, Placed{Path: string(p.GetPath()), At: string(p.GetAt())})
	}
	return f
}
