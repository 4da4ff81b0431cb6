package blobs

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/toolhost/toolhost/internal/statefile"
)

// packSizes returns the size of each pack, by its number.
func (s *Store) packSizes() map[int64]int64 {
	sizes := map[int64]int64{}
	files, _ := os.ReadDir(filepath.Join(s.dir, "packs"))
	for _, file := range files {
		number, _ := strconv.ParseInt(file.Name(), 10, 64)
		if info, err := file.Info(); err == nil {
			sizes[number] = info.Size()
		}
	}
	return sizes
}

// Bytes returns the room that the contents take.
func (s *Store) Bytes() (total int64) {
	for _, size := range s.packSizes() {
		total += size
	}
	return total
}

// Keep removes all contents but those wanted, and returns those of them that have
// been lost, as by a power cut. Nothing else may use the store meanwhile.
func (s *Store) Keep(wanted map[Hash]bool) (lost map[Hash]bool, err error) {
	if err := s.catchUp(); err != nil {
		return nil, err
	}
	sizes, used := s.packSizes(), map[int64]int64{}
	lost = map[Hash]bool{}
	for hash := range wanted {
		at, stored := s.places[hash]
		if size, exists := sizes[at.pack]; stored && exists && at.offset+at.size <= size {
			used[at.pack] += at.size
		} else {
			lost[hash] = true
		}
	}
	maps.DeleteFunc(s.places, func(hash Hash, _ place) bool { return !wanted[hash] || lost[hash] })
	// The first table frees whole packs, which makes room to compact the others.
	if err := s.rewriteTable(); err != nil {
		return lost, err
	}
	if err := s.move(func(pack int64) bool { return used[pack] < sizes[pack]-sizes[pack]/16 }); err != nil {
		s.forget()
		return lost, err
	}
	defer s.forget()
	return lost, s.rewriteTable()
}

// move copies the contents of some packs into new ones.
func (s *Store) move(from func(pack int64) bool) error {
	s.next = place{}
	for _, hash := range s.inOrder() {
		if at := s.places[hash]; !from(at.pack) || at.size > SmallBytes {
			continue
		}
		content, err := s.Get(hash)
		if err != nil {
			continue // It stays where it is, and whoever needs it is told.
		}
		if err := s.append(hash, content); err != nil {
			return err
		}
	}
	return s.closePack()
}

// inOrder returns the hashes as they lie in the packs. The last small one in the
// table tells readers where to write on.
func (s *Store) inOrder() []Hash {
	return slices.SortedFunc(maps.Keys(s.places), func(a, b Hash) int {
		x, y := s.places[a], s.places[b]
		return cmp.Or(cmp.Compare(x.pack, y.pack), cmp.Compare(x.offset, y.offset), cmp.Compare(x.size, y.size))
	})
}

// rewriteTable replaces the table with the places known now, and removes the
// packs that it no longer names.
func (s *Store) rewriteTable() error {
	var rows []byte
	named := map[int64]bool{}
	for _, hash := range s.inOrder() {
		rows = appendRow(rows, hash, s.places[hash])
		named[s.places[hash].pack] = true
	}
	_ = s.table.Close() // Windows replaces no file that is open.
	if err := statefile.Replace(s.tablePath(), rows); err != nil {
		s.forget()
		return err
	}
	for number := range s.packSizes() {
		if !named[number] {
			_ = os.Remove(s.packPath(number))
		}
	}
	return nil
}
