package tree

import (
	"encoding/json"
	"maps"
	"slices"
)

// Changes is the net change of some paths over some time.
type Changes map[string]Change

// Add follows what the changes say of a path with one more change.
func (c Changes) Add(path string, next Change) {
	if earlier, ok := c[path]; ok {
		next.Before, next.Began = earlier.Before, earlier.Began
	}
	if next.Before == next.After {
		delete(c, path)
	} else {
		c[path] = next
	}
}

// Paths returns the paths in order, each folder before its content.
func (c Changes) Paths() []string { return slices.Sorted(maps.Keys(c)) }

type listedChange struct {
	Path Path `json:"path"`
	Change
}

// MarshalJSON writes a list, in order.
func (c Changes) MarshalJSON() ([]byte, error) {
	list := make([]listedChange, 0, len(c))
	for _, path := range c.Paths() {
		list = append(list, listedChange{Path(path), c[path]})
	}
	return json.Marshal(list)
}

// UnmarshalJSON reads what MarshalJSON writes.
func (c *Changes) UnmarshalJSON(data []byte) error {
	var list []listedChange
	err := json.Unmarshal(data, &list)
	*c = make(Changes, len(list))
	for _, item := range list {
		(*c)[string(item.Path)] = item.Change
	}
	return err
}
