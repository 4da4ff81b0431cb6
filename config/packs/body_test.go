package packs

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// outline lists all that a policy takes from a body: names, values and places.
func outline(body *hclsyntax.Body) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(body.Attributes)) {
		expression := body.Attributes[name].Expr
		value, _ := expression.Value(nil)
		fmt.Fprintf(&text, "%s = %#v at %d-%d\n", name, value, expression.Range().Start.Byte, expression.Range().End.Byte)
	}
	for _, block := range body.Blocks {
		fmt.Fprintf(&text, "%s %q at %d-%d {\n%s}\n", block.Type, block.Labels, block.DefRange().Start.Byte, block.DefRange().End.Byte, outline(block.Body))
	}
	return text.String()
}

func TestEachPackReadsAsHCLParsesIt(t *testing.T) {
	for _, name := range Names() {
		text, _ := Text(name)
		parsed, diagnostics := hclsyntax.ParseConfig([]byte(text), name, hcl.InitialPos)
		body, err := Body(text, name)
		if err != nil || diagnostics.HasErrors() {
			t.Fatalf("%s: %v, %v", name, err, diagnostics)
		}
		if got, want := outline(body), outline(parsed.Body.(*hclsyntax.Body)); got != want {
			t.Errorf("%s reads as\n%s\nbut parses as\n%s", name, got, want)
		}
	}
}

func TestMoreThanLiteralsIsRefused(t *testing.T) {
	for _, text := range []string{`a = "${home}"`, "a = host_path", `a = env("A")`, "a = 1 + 2", "a = [", "a {", "}", "a = <<END\nEND"} {
		if _, err := Body(text+"\n", "pack"); err == nil {
			t.Errorf("%q was read", text)
		}
	}
}

// Whatever the text, reading ends.
func FuzzBody(f *testing.F) {
	f.Add("a \"b\" {\n  c = { d = [1, true, \"e\"] } # f\n}\n")
	f.Fuzz(func(t *testing.T, text string) {
		if body, _ := Body(text, "pack"); body == nil {
			t.Error("no body")
		}
	})
}
