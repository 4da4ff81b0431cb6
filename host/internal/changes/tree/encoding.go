package tree

// A one-shot call reads the whole tree, so it is stored in a plain binary form: a
// name or path with its length before it, then an entry of fixed size.

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/host/internal/changes/blobs"
)

const entryBytes = 3 + 4 + 4*8 + len(blobs.Hash{})

var (
	order      = binary.LittleEndian
	errGarbled = errors.New("the recorded tree is garbled")
)

func appendItem(data []byte, name string, e Entry, number int) []byte {
	data = order.AppendUint32(data, uint32(len(name)))
	data = append(data, name...)
	data = append(data, byte(e.Kind), byte(e.Gap), byte(flag(e.Doubtful)))
	data = order.AppendUint32(data, uint32(e.Mode))
	for _, field := range [...]uint64{uint64(e.Size), e.Inode, uint64(e.Modified), uint64(e.Changed)} {
		data = order.AppendUint64(data, field)
	}
	data = append(data, e.Hash[:]...)
	return order.AppendUint32(data, uint32(number))
}

func flag(set bool) int {
	if set {
		return 1
	}
	return 0
}

// decoder reads what appendItem wrote.
type decoder struct {
	data    []byte
	garbled bool
	// names and nodes are allocated in bulk.
	names strings.Builder
	nodes []Node
}

func (d *decoder) item() (name string, e Entry, number int) {
	if len(d.data) < 8+entryBytes || uint64(order.Uint32(d.data)) > uint64(len(d.data)-8-entryBytes) {
		d.data, d.garbled = nil, true
		return "", e, 0
	}
	end, start := 4+int(order.Uint32(d.data)), d.names.Len()
	d.names.Write(d.data[4:end])
	b := d.data[end:]
	e.Kind, e.Gap, e.Doubtful, e.Mode = Kind(b[0]), Gap(b[1]), b[2] != 0, fs.FileMode(order.Uint32(b[3:]))
	e.Size, e.Inode = int64(order.Uint64(b[7:])), order.Uint64(b[15:])
	e.Modified, e.Changed = int64(order.Uint64(b[23:])), int64(order.Uint64(b[31:]))
	e.Hash = blobs.Hash(b[39:])
	d.data = b[entryBytes+4:]
	return d.names.String()[start:], e, int(order.Uint32(b[entryBytes:]))
}

func (d *decoder) err() error {
	if d.garbled {
		return errGarbled
	}
	return nil
}

// AppendUpdates encodes updates.
func AppendUpdates(data []byte, updates []Update) []byte {
	size := 0
	for _, u := range updates {
		size += 8 + len(u.Path) + entryBytes
	}
	data = slices.Grow(data, size)
	for _, u := range updates {
		data = appendItem(data, u.Path, u.Entry, flag(u.Silent))
	}
	return data
}

// DecodeUpdates reads what AppendUpdates wrote.
func DecodeUpdates(data []byte) (updates []Update, err error) {
	d := decoder{data: data}
	for len(d.data) > 0 {
		path, e, silent := d.item()
		updates = append(updates, Update{path, e, silent != 0})
	}
	return updates, d.err()
}

// Append encodes the tree: each node with its number of children, and then those.
func (t *Tree) Append(data []byte) []byte { return t.append(data, "") }

func (n *Node) append(data []byte, name string) []byte {
	data = appendItem(data, name, n.Entry, len(n.Children))
	for name, child := range n.Children {
		data = child.append(data, name)
	}
	return data
}

// Decode reads what Append wrote.
func Decode(data []byte) (*Tree, error) {
	t, d := new(Tree), decoder{data: data}
	_, _, tops := d.item()
	d.children(t, &t.Node, tops, 0)
	return t, d.err()
}

func (d *decoder) children(t *Tree, parent *Node, count, depth int) {
	if count == 0 {
		return
	}
	if count > len(d.data)/entryBytes || depth > MaxDepth+1 {
		d.data, d.garbled = nil, true
		return
	}
	parent.Children = make(map[string]*Node, count)
	for range count {
		if len(d.nodes) == 0 {
			d.nodes = make([]Node, 256)
		}
		n := &d.nodes[0]
		d.nodes = d.nodes[1:]
		name, e, children := d.item()
		n.Entry, parent.Children[name] = e, n
		t.Entries++
		t.Bytes += e.storedBytes()
		d.children(t, n, children, depth+1)
	}
}
