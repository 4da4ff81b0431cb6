package config

// listTable reads names in braces, each with a list of strings.
func listTable(field *map[string][]string) reader {
	return func(v value) {
		if kind := v.Type(); !kind.IsObjectType() && !kind.IsMapType() {
			v.refuse(`Write options and lists of their values in braces, such as { "--context" = ["dev"] }.`)
			return
		}
		v.placeKeys()
		*field = map[string][]string{}
		for label, element := range v.Elements() {
			item, items := v, []string{}
			item.Value, item.key = element, v.key.named(label.AsString())
			if !element.IsNull() {
				list(&items)(item)
				(*field)[label.AsString()] = items
			}
		}
	}
}

// cloneListTable returns a copy of table that shares nothing with it.
func cloneListTable(table map[string][]string) map[string][]string {
	if table == nil {
		return nil
	}
	c := make(map[string][]string, len(table))
	for name, items := range table {
		detach(&items)
		c[name] = items
	}
	return c
}
