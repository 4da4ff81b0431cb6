package environ

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/internal/lazy"
)

// withheld takes the place of a secret, where its absence would go unnoticed.
const withheld = "withheld-by-toolhost.see-environment.secrets"

// names is a list of patterns from passed.go.
type names []string

func listOf(patterns string) names { return strings.Fields(FoldKey(patterns)) }

func (n names) has(key string) bool {
	return slices.ContainsFunc(n, func(pattern string) bool {
		if !strings.Contains(pattern, "*") {
			return pattern == key
		}
		if pattern[0] != '*' && pattern[0] != key[0] {
			return false
		}
		matched, _ := filepath.Match(pattern, key)
		return matched
	})
}

// urlLogin finds the user and password in a URL, or in a proxy's address without a scheme.
var urlLogin = lazy.Regexp(`(https?://)[^/\s]+@|(://|^)[^/\s:@]*:[^/\s]+@`)

// pick returns the variables of own that fit patterns, without their secrets.
func (e *Environment) pick(patterns string) variables {
	picked, wanted := variables{}, listOf(patterns)
	for folded, variable := range e.own {
		if !wanted.has(folded) || listOf(never).has(folded) {
			continue
		}
		key, value, _ := strings.Cut(variable, "=")
		if e.staysOut(strings.ToUpper(folded), value) {
			continue
		}
		// Without the variable, a program would go to another server, or round the proxy.
		if strings.Contains(value, "@") {
			value = urlLogin().ReplaceAllString(value, "${1}${2}"+withheld+"@")
		}
		if !filepath.IsAbs(value) && e.isSecret(strings.ReplaceAll(value, withheld+"@", "")) {
			value = withheld
		}
		picked.set(key, value)
	}
	return picked
}

// staysOut reports whether a variable is left out as a secret. upper is its name in upper case.
func (e *Environment) staysOut(upper, value string) bool {
	if listOf(inputs).has(upper) && (urlLogin().MatchString(value) || e.isSecret(value)) {
		return true
	}
	return listOf(secretNames).has(upper) && !listOf(pointsToSecret).has(upper)
}
