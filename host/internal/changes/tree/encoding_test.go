package tree

import (
	"maps"
	"testing"
)

func entries(t *Tree) map[string]Entry {
	all := map[string]Entry{}
	for path, n := range t.All("") {
		all[path] = n.Entry
	}
	return all
}

// FuzzDecode holds that any tree that decodes is encoded whole again.
func FuzzDecode(f *testing.F) {
	updates := []Update{
		{Path: ".", Entry: Entry{Version: Version{Kind: Folder, Mode: 0o755}, Doubtful: true}},
		{Path: "./\xff", Entry: Entry{Version: Version{Kind: File, Size: 3, Hash: [32]byte{1}}, Inode: 4, Modified: 5, Changed: -6}},
	}
	sample := new(Tree)
	decoded, err := DecodeUpdates(AppendUpdates(nil, updates))
	for _, u := range decoded {
		sample.Apply(u, func(string, Change) {})
	}
	if err != nil || sample.Find(updates[1].Path).Entry != updates[1].Entry {
		f.Fatalf("got %+v, %v", decoded, err)
	}
	f.Add(sample.Append(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = DecodeUpdates(data)
		first, err := Decode(data)
		if err != nil {
			return
		}
		second, err := Decode(first.Append(nil))
		if err != nil || len(entries(first)) != len(entries(second)) || (first.Entries == len(entries(first)) && !maps.Equal(entries(first), entries(second))) {
			t.Errorf("got %v, %v", entries(second), err)
		}
	})
}
