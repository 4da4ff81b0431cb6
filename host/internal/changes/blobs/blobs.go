// Package blobs stores file contents by their SHA-256, each once:
//
//	packs/N   contents, one after another. A large one has a pack to itself
//	table     a fixed-size row for each content: its hash, pack, offset and size
//
// Both only grow, until Keep rewrites them. Content is written before its row, so
// a crash leaves nothing but bytes that no row names.
package blobs

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"github.com/toolhost/toolhost/internal/statefile"
)

const (
	// SmallBytes is the size up to which contents share a pack.
	SmallBytes = 1 << 20
	packBytes  = 16 << 20
	rowBytes   = sha256.Size + 3*8
)

// errDamaged says that a content is not in the store as it was put.
var errDamaged = errors.New("its stored copy is missing or damaged")

// Hash names a content.
type Hash [sha256.Size]byte

// Sum returns the name of a content.
func Sum(content []byte) Hash { return sha256.Sum256(content) }

// MarshalText returns the hash in hex.
func (h Hash) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h[:]), nil }

// UnmarshalText reads what MarshalText returns.
func (h *Hash) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(len(h)) {
		return errors.New("a hash has the wrong length")
	}
	_, err := hex.Decode(h[:], text)
	return err
}

type place struct{ pack, offset, size int64 }

// Store is safe for concurrent use in one process. Processes must take turns, and
// each must call Flush at the end of its turn.
type Store struct {
	dir string

	mu     sync.Mutex // guards all below
	places map[Hash]place
	// table is the file that places was read from, up to tableBytes. current says
	// that it has been looked at in this turn.
	table      *os.File
	tableBytes int64
	current    bool
	// lastPack is the highest number in use, and next is where the next small content goes.
	lastPack int64
	next     place
	// These hold what Flush has yet to write.
	pack   *os.File
	writer *bufio.Writer
	rows   []byte
}

// New returns the store in dir. It reads nothing until it is used.
func New(dir string) *Store { return &Store{dir: dir} }

func (s *Store) tablePath() string { return filepath.Join(s.dir, "table") }

func (s *Store) packPath(number int64) string {
	return filepath.Join(s.dir, "packs", strconv.FormatInt(number, 10))
}

// catchUp reads the rows that other processes have added. It needs the lock.
func (s *Store) catchUp() (err error) {
	if s.current {
		return nil
	}
	if !statefile.IsAt(s.table, s.tablePath()) {
		s.forget()
		s.places = map[Hash]place{}
		if s.table, err = statefile.Create(s.tablePath(), 0); err != nil {
			return err
		}
	}
	rows, err := statefile.ReadFrom(s.table, s.tableBytes)
	if err != nil {
		return err
	}
	for ; len(rows) >= rowBytes; rows = rows[rowBytes:] {
		number := func(i int) int64 { return int64(binary.LittleEndian.Uint64(rows[sha256.Size+8*i:])) }
		s.note(Hash(rows), place{number(0), number(1), number(2)})
		s.tableBytes += rowBytes
	}
	s.current = true
	return nil
}

func (s *Store) note(hash Hash, at place) {
	s.places[hash] = at
	s.lastPack = max(s.lastPack, at.pack)
	if at.size <= SmallBytes {
		s.next = place{pack: at.pack, offset: at.offset + at.size}
	}
}

func (s *Store) add(hash Hash, at place) {
	s.note(hash, at)
	s.rows = appendRow(s.rows, hash, at)
}

func appendRow(rows []byte, hash Hash, at place) []byte {
	rows = append(rows, hash[:]...)
	for _, number := range []int64{at.pack, at.offset, at.size} {
		rows = binary.LittleEndian.AppendUint64(rows, uint64(number))
	}
	return rows
}

// Put stores a content that is in memory.
func (s *Store) Put(content []byte) (Hash, error) {
	if len(content) > SmallBytes {
		hash, _, err := s.Copy(bytes.NewReader(content))
		return hash, err
	}
	hash := Sum(content)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.catchUp(); err != nil {
		return hash, err
	}
	if _, stored := s.places[hash]; stored {
		return hash, nil
	}
	return hash, s.append(hash, content)
}

// append adds a small content to the pack that is being filled. It needs the lock.
func (s *Store) append(hash Hash, content []byte) (err error) {
	if s.next.pack == 0 || s.next.offset > packBytes {
		if err := s.closePack(); err != nil {
			return err
		}
		s.lastPack++
		s.next = place{pack: s.lastPack}
	}
	if s.pack == nil {
		if s.pack, err = statefile.Create(s.packPath(s.next.pack), 0); err != nil {
			return err
		}
		s.writer = bufio.NewWriterSize(io.NewOffsetWriter(s.pack, s.next.offset), 64<<10)
	}
	if _, err := s.writer.Write(content); err != nil {
		return err
	}
	s.add(hash, place{s.next.pack, s.next.offset, int64(len(content))})
	return nil
}

// Copy stores a large content as it is read, and returns its name and size.
func (s *Store) Copy(content io.Reader) (hash Hash, size int64, err error) {
	s.mu.Lock()
	err = s.catchUp()
	s.lastPack++
	number := s.lastPack
	s.mu.Unlock()
	if err != nil {
		return hash, 0, err
	}
	pack, err := statefile.Create(s.packPath(number), os.O_TRUNC)
	if err != nil {
		return hash, 0, err
	}
	sum := sha256.New()
	size, err = io.CopyBuffer(io.MultiWriter(pack, sum), content, make([]byte, 256<<10))
	err = errors.Join(err, pack.Close())
	hash = Hash(sum.Sum(nil))

	s.mu.Lock()
	defer s.mu.Unlock()
	if _, stored := s.places[hash]; stored || err != nil {
		_ = os.Remove(pack.Name())
		return hash, size, err
	}
	// The file may have shrunk to a small size, but the pack being filled stays the same.
	filling := s.next
	s.add(hash, place{number, 0, size})
	s.next = filling
	return hash, size, nil
}

func (s *Store) closePack() error {
	if s.pack == nil {
		return nil
	}
	if err := s.writer.Flush(); err != nil {
		return err // The writer keeps its error, so Flush will see it too.
	}
	err := s.pack.Close()
	s.pack = nil
	return err
}

// Flush makes what has been stored visible to other processes. After an error,
// all that was stored since the last Flush is gone.
func (s *Store) Flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.flush()
}

func (s *Store) flush() error {
	err := s.closePack()
	if err == nil && len(s.rows) > 0 {
		_, err = s.table.WriteAt(s.rows, s.tableBytes)
	}
	if err != nil {
		s.giveBack()
		s.forget()
		return err
	}
	s.tableBytes += int64(len(s.rows))
	s.rows, s.current = nil, false
	return nil
}

// Abandon forgets what has been stored since the last Flush, and frees its room.
func (s *Store) Abandon() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.giveBack()
	s.forget()
}

// giveBack cuts each pack back to where it ended at the last Flush.
func (s *Store) giveBack() {
	ends := map[int64]int64{}
	if s.pack != nil {
		ends[s.next.pack] = s.next.offset
	}
	for row := range slices.Chunk(s.rows, rowBytes) {
		at := s.places[Hash(row)]
		if end, seen := ends[at.pack]; !seen || at.offset < end {
			ends[at.pack] = at.offset
		}
	}
	for pack, end := range ends {
		_ = os.Truncate(s.packPath(pack), end)
	}
	if s.table != nil {
		_ = s.table.Truncate(s.tableBytes)
	}
}

func (s *Store) forget() {
	_ = s.table.Close()
	_ = s.pack.Close()
	s.table, s.tableBytes, s.current, s.places = nil, 0, false, nil
	s.pack, s.rows, s.lastPack, s.next = nil, nil, 0, place{}
}

// Close releases the store's files. It can still be used afterwards.
func (s *Store) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forget()
}

// WriteTo writes a content that has been flushed. It fails with errDamaged, after
// the write, if that was not the content named.
func (s *Store) WriteTo(to io.Writer, hash Hash) error {
	s.mu.Lock()
	err := s.catchUp()
	at, stored := s.places[hash]
	s.mu.Unlock()
	if err != nil {
		return err
	}
	if !stored {
		return errDamaged
	}
	pack, err := os.Open(s.packPath(at.pack))
	if err != nil {
		return errors.Join(errDamaged, err)
	}
	defer pack.Close()
	sum := sha256.New()
	if _, err := io.Copy(io.MultiWriter(to, sum), io.NewSectionReader(pack, at.offset, at.size)); err != nil {
		return err
	}
	if Hash(sum.Sum(nil)) != hash {
		return errDamaged
	}
	return nil
}

// Get returns a content that has been flushed.
func (s *Store) Get(hash Hash) ([]byte, error) {
	var content bytes.Buffer
	err := s.WriteTo(&content, hash)
	return content.Bytes(), err
}
