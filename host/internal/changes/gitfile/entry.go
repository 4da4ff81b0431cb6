package gitfile

// This file changes what an index says of the file on the disk, never what it stages.

import (
	"crypto/sha1" //nolint:gosec // Git sums its index by it.
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"time"
)

// Entry is one path's bytes in an index. Changing it changes the index's data.
type Entry struct {
	data      []byte
	hashBytes int
}

// Entry finds a path in the data that x was parsed from. It returns false for a
// path that is not there, or has a conflict.
func (x Index) Entry(data []byte, path string) (Entry, bool) {
	i, found := slices.BinarySearch(x.Paths, path)
	if !found || x.starts == nil {
		return Entry{}, false
	}
	e := Entry{data[x.starts[i]:], x.hashBytes}
	return e, binary.BigEndian.Uint16(e.flags())&stageMask == 0
}

func (e Entry) flags() []byte { return e.data[idAt+e.hashBytes:] }

// ID returns the name of the staged content.
func (e Entry) ID() string { return hex.EncodeToString(e.data[idAt : idAt+e.hashBytes]) }

// Stamp is what git goes by to tell that a file is still as it is staged.
// The times are in nanoseconds.
type Stamp struct {
	Changed, Modified int64
	Inode             uint64
	Size              int64
}

// SetStamp has git take the file with that stamp for the staged one, until the file changes.
func (e Entry) SetStamp(s Stamp) {
	const second = int64(time.Second)
	for at, value := range map[int]int64{
		changedAt: s.Changed / second, changedAt + 4: s.Changed % second,
		modifiedAt: s.Modified / second, modifiedAt + 4: s.Modified % second,
		inodeAt: int64(s.Inode), sizeAt: s.Size,
	} {
		binary.BigEndian.PutUint32(e.data[at:], uint32(value))
	}
}

// AssumeUnchanged is git update-index --assume-unchanged, or its reverse.
func (e Entry) AssumeUnchanged(assume bool) {
	flags := binary.BigEndian.Uint16(e.flags()) &^ assumedValid
	if assume {
		flags |= assumedValid
	}
	binary.BigEndian.PutUint16(e.flags(), flags)
}

// Seal renews the checksum at the end of the data that x was parsed from.
func (x Index) Seal(data []byte) {
	sum := sha1.New() //nolint:gosec // Git sums its index by it.
	if x.hashBytes == sha256.Size {
		sum = sha256.New()
	}
	body := data[:max(len(data)-x.hashBytes, 0)]
	sum.Write(body)
	copy(data[len(body):], sum.Sum(nil))
}
