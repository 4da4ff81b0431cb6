package gitfile

import (
	"bytes"
	"crypto/sha1" //nolint:gosec // Git names its objects by it.
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"
)

// MaxIndexBytes is the size of the largest index that is read.
const MaxIndexBytes = 256 << 20

// Index is what a repository's index stages. See gitformat-index(5).
type Index struct {
	// Paths are sorted.
	Paths []string
	// Staged is a digest of all but the file times, which any git command may refresh.
	Staged [sha256.Size]byte

	// starts has where each path's entry starts in the file. It is nil if they are out of order.
	starts    []int
	hashBytes int
}

// The layout of an entry.
const (
	changedAt, modifiedAt, inodeAt, modeAt, sizeAt, idAt = 0, 8, 20, 24, 36, 40
	assumedValid, extended, stageMask, nameMask          = 0x8000, 0x4000, 0x3000, 0xfff
)

// ParseIndex returns false if data is not an index.
func ParseIndex(data []byte) (Index, bool) {
	if len(data) < 12 || string(data[:4]) != "DIRC" {
		return Index{}, false
	}
	// The file does not say which hash the repository uses, and the wrong one soon fails.
	if index, ok := parseIndex(data, sha1.Size); ok {
		return index, true
	}
	return parseIndex(data, sha256.Size)
}

func parseIndex(data []byte, hashBytes int) (index Index, ok bool) {
	version, count := binary.BigEndian.Uint32(data[4:]), binary.BigEndian.Uint32(data[8:])
	staged, rest, previous := sha256.New(), data[12:], ""
	room := 8 * len(data) // for names, which version 4 compresses
	for range count {
		nameAt := idAt + hashBytes + 2
		if len(rest) < nameAt+2 {
			return Index{}, false
		}
		flags := binary.BigEndian.Uint16(rest[nameAt-2:])
		if flags&extended != 0 {
			nameAt += 2
		}
		staged.Write(rest[modeAt : modeAt+4])
		staged.Write(rest[idAt:nameAt])
		prefix := ""
		if version == 4 {
			dropped, n := offsetVarint(rest[nameAt:])
			if n == 0 || dropped > len(previous) {
				return Index{}, false
			}
			prefix, nameAt = previous[:len(previous)-dropped], nameAt+n
		}
		length := bytes.IndexByte(rest[nameAt:], 0)
		room -= len(prefix) + length
		if length < 0 || room < 0 || int(flags&nameMask) != min(len(prefix)+length, nameMask) {
			return Index{}, false
		}
		previous = prefix + string(rest[nameAt:nameAt+length])
		index.Paths = append(index.Paths, previous)
		index.starts = append(index.starts, len(data)-len(rest))
		staged.Write([]byte(previous))
		end := nameAt + length + 1
		if version != 4 {
			end = (end + 7) &^ 7
		}
		rest = rest[min(end, len(rest)):]
	}
	// A split index names the file that has most of its entries.
	if bytes.HasPrefix(rest, []byte("link")) {
		staged.Write(rest)
	}
	if !slices.IsSorted(index.Paths) {
		slices.Sort(index.Paths)
		index.starts = nil
	}
	index.hashBytes = hashBytes
	index.Staged = [sha256.Size]byte(staged.Sum(nil))
	return index, true
}

// offsetVarint reads the number format of git's packs. n is 0 if there is none.
func offsetVarint(data []byte) (value, n int) {
	for i, b := range data[:min(len(data), 4)] {
		value = value<<7 | int(b&0x7f)
		if b&0x80 == 0 {
			return value, i + 1
		}
		value++
	}
	return 0, 0
}

// Tracks reports whether the index has path, or anything below it.
func (x Index) Tracks(path string) bool {
	if _, found := slices.BinarySearch(x.Paths, path); found {
		return true
	}
	i, _ := slices.BinarySearch(x.Paths, path+"/")
	return i < len(x.Paths) && strings.HasPrefix(x.Paths[i], path+"/")
}
