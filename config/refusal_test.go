package config_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/toolhost/toolhost/config"
)

func TestRefusals(t *testing.T) {
	dir := project(t, "work/", "work-more/", "file", "bin/toolhost")
	self, err := os.Executable()
	must(t, err)
	must(t, os.Symlink(self, filepath.Join(dir, "alias")))
	must(t, os.Symlink("toolhost", filepath.Join(dir, "bin/th")))
	must(t, os.Symlink("..", filepath.Join(dir, "work/up")))
	process := func(setting string) string { return "process {\n" + setting + "\nroot = \"work\"\n}" }
	rule := func(setting string) string {
		return "executable \"git\" {\n" + "rule \"r\" { " + setting + " }\ndecision = \"ask\"\n}\n" + rootHere
	}
	// Each policy has one fault, on line 2.
	for text, want := range map[string]string{
		process(`serch_paths = []`):                                              `Did you mean "search_paths"?`,
		process(`secrets = []`):                                                  "belongs in the environment block",
		process(`state_dir = "x"`):                                               "belongs at the top level",
		process(`backend = "linux-sandbox"`):                                     `Did you mean "linux_sandbox"?`,
		process(`backend = "local_shell"`):                                       `"local_spawn" or "linux_sandbox"`,
		process(`backend = local_spawn`):                                         "needs double quotes",
		process(`required_confinement = "Hardened"`):                             `Did you mean "hardened"?`,
		process(`default_workdir = "gone"`):                                      "not an existing folder",
		process(`default_workdir = "../work-more"`):                              "outside the root",
		process(`default_workdir = "up"`):                                        "outside the root",
		process(`search_paths = "/bin"`):                                         "square brackets",
		process(`search_paths = [host_path]`):                                    "concat(",
		process(`search_paths = [""]`):                                           "Empty path",
		process(`search_paths = ["~/bin"]`):                                      "${home}",
		process(`search_paths = ["/a` + string(filepath.ListSeparator) + `/b"]`): "each folder by itself",
		process(`use_process_tree = "yes"`):                                      "true or false",
		"\nprocess { root = \"gone\" }":                                          "Root does not exist",
		"\nprocess { root = \"file\" }":                                          "not a folder",
		"\nprocess { root = host_path[0] }":                                      "anywhere but in root",
		"\nprocess { root = env(\"UNSET_HERE\") }":                               "give a default",
		"\nprocess {}":                                                           "Missing root",
		rule(``):                                                                 "Missing decision",
		rule(`decision = "permit"`):                                              `"allow", "ask" or "deny"`,
		rootHere + `limit {}`:                                                    `Did you mean "limits"?`,
		rootHere + `process {}`:                                                  "already stands on line 1",
		rootHere + `profile {}`:                                                  "Missing name",
		rootHere + `state_mode = "share"`:                                        `Did you mean "shared"?`,
		rootHere + `toolrunner { hardening_profile = "x" }`:                      `"baseline" or "hardened"`,
		rootHere + `executable "bin/tool" {}`:                                    "${config_dir}",
		rootHere + `executable "./tool" {}`:                                      "is relative",
		rootHere + `executable "" {}`:                                            "without a name",
		rootHere + `executable ".." {}`:                                          "names a folder",
		rootHere + `executable "t" { path = "../t" }`:                            "is relative",
		rootHere + `executable "/bin/a" { path = "/bin/b" }`:                     "only a name",
		rootHere + `executable "t" { sha256 = "abc" }`:                           "64 hexadecimal",
		rootHere + `executable "t" { sha256 = "" }`:                              "is empty",
		rootHere + `executable "t" { decision = "" }`:                            "is empty",
		rootHere + `executable "t" { flags = ["C"] }`:                            "Invalid flag",
		rootHere + `executable "toolhost" {}`:                                    "cannot be allowlisted",
		rootHere + `executable "t" { path = "${config_dir}/alias" }`:             "cannot be allowlisted",
		rootHere + `executable "t" { path = "${config_dir}/bin/th" }`:            "cannot be allowlisted",
		"executable \"t\" { path = \"${config_dir}/file\" }\nexecutable \"t\" {}\n" + rootHere: "Ambiguous executable",
		"profile \"a\" {}\nprofile \"a\" {}\n" + rootHere:                                      "Duplicate profile",
		rootHere + `environment { base = { "" = "x" } }`:                                       "key is empty",
		rootHere + `environment { base = { A = "1", "A" = "2" } }`:                             "given twice",
		rootHere + `environment { base = { A = "\u0000" } }`:                                   "NUL",
		rootHere + `environment { base = { A = [] } }`:                                         "must be a string",
		rootHere + `environment { base = ["A=1"] }`:                                            "in braces",
		rootHere + `environment { overrides = ["A=1"] }`:                                       `cannot hold "="`,
		rootHere + `environment { overrides = ["A", "A"] }`:                                    "given twice",
		rootHere + `environment { secrets = ["A\u0000"] }`:                                     "NUL",
		"environment {\nsecrets = [\"A\"]\nbase = { A = 1 }\n}\n" + rootHere:                   "given twice",
		rootHere + `limits { timeout = 30 }`:                                                   "with its unit",
		rootHere + `limits { timeout = "-1s" }`:                                                "more than zero",
		rootHere + `limits { stdin_bytes = "-1KiB" }`:                                          "more than zero",
		rootHere + `limits { stdin_bytes = "1,5 MB" }`:                                         "comma",
		rootHere + `limits { stdin_bytes = "lots" }`:                                           `"64KiB"`,
		rootHere + `limits { stdin_bytes = 1.5 }`:                                              "whole number",
		rootHere + `limits { stdin_bytes = "9 EB" }`:                                           "at most",
		rootHere + `limits { concurrency = 0 }`:                                                "more than zero",
		rootHere + `limits { concurrency = 1.5 }`:                                              "whole number",
		rootHere + `limits { concurrency = 4294967297 }`:                                       "at most",
		rootHere + `limits { job_count = length(contains(1, null)) }`:                          "has no value",
		rootHere + `environment { base = merge(null, ["a"]) }`:                                 "cannot take these",
		rootHere + `approval { timeout = "0s" }`:                                               "more than zero",
		rootHere + `shell { approval = "rule" }`:                                               `Did you mean "rules"?`,
		rootHere + `shell { executable = "bash" }`:                                             "Shell not found",
		rootHere + `tools { default_mode = "ask" }`:                                            `"deny" or "allow"`,
		rootHere + `tools { tier = "expert" }`:                                                 `"default" or "advanced"`,
		rootHere + `redaction { patterns = { a = "(" } }`:                                      "missing closing )",
		rootHere + `redaction { patterns = { a = "x*" } }`:                                     "empty string",
		rootHere + `sandbox { network = true }`:                                                `"none" or "host"`,
		rootHere + `sandbox { processes = 0 }`:                                                 "more than zero",
		rootHere + `sandbox { cpu_time = "-1s" }`:                                              "negative",
		rootHere + `sandbox { hide = ["$HOME/.ssh"] }`:                                         "${home}",
		rootHere + `backend "b" {}`:                                                            "without a path",
		rootHere + `backend "local_shell" { path = "p" }`:                                      "reserved",
		rootHere + `state_dir = “x”`:                                                           "curly quote",
		rootHere + `state_dir = 'x'`:                                                           "double quotes",
		rootHere + "state_dir\u00a0= \"x\"":                                                    "no-break",
		rootHere + "\u200bstate_dir = \"x\"":                                                   "U+200B is an invisible",
		rootHere + "# note\rtools {}":                                                          "carriage return",
		rootHere + "state_dir = \"x\nlimits {}\ntools {}\n":                                    "Unclosed string",
		rootHere + "# caf\xe9":                                                                 "Save it again as UTF-8",
	} {
		t.Run(want, func(t *testing.T) {
			got := refused(t, filepath.Join(dir, "toolhost.hcl"), text, want, "toolhost.hcl line 2:\n   2: ")
			if strings.Count(got, "Error: ") != 1 {
				t.Errorf("one fault gave several errors:\n%s", got)
			}
		})
	}
}

func TestAllProblemsAtOnce(t *testing.T) {
	t.Chdir(project(t))
	got := refused(t, "toolhost.hcl", `limits {
	timout = "1s"
}
process { root = "." }
executable "git" {
  decision = "ask"
  rule "read" {
    decision    = "allow"
    subcommands = ["log"]
    match = [
      "git log",
      "git push",
    ]
  }
}
`)
	want := `Error: Unsupported argument

  on toolhost.hcl line 2:
   2:  timout = "1s"
       ^^^^^^

"timout" is not known in the limits block. Did you mean "timeout"?`
	second := `Error: Failing rule example

  on toolhost.hcl line 12:
  12:       "git push",
            ^^^^^^^^^^
`
	if !strings.HasPrefix(got, want) || !strings.Contains(got, second) {
		t.Errorf("got:\n%s", got)
	}
}

func TestJSONRefusals(t *testing.T) {
	path := filepath.Join(project(t), "toolhost.json")
	for text, want := range map[string]string{
		`"limits": {"timout": "1s"}`:                    `Did you mean "timeout"?`,
		`"limits": {"job_count": 0}`:                    "more than zero",
		`"limits": {"job_count": 1,}`:                   "no trailing commas",
		`"environment": {"base": {"A": "1", "A": "2"}}`: "given twice",
		`"state_dir": "${nowhere}"`:                     "Unknown variable",
		`“state_dir”: "x"`:                              "curly quote",
	} {
		refused(t, path, `{"process": {"root": "."},`+"\n"+text+"}", want, "toolhost.json line 2:")
	}
}

func TestMessagesNeverShowAValueFromEnv(t *testing.T) {
	dir := project(t)
	secret := "quiet" + "//" + "marmalade"
	t.Setenv("HIDDEN", secret)
	for _, text := range []string{
		`process { root = %s }`,
		`process { root = upper(%s) }`,
		rootHere + `tools { tier = substr(%s, 7, 5) }`,
		rootHere + `executable "t" { path = %s }`,
		rootHere + `executable "t" { flags = [%s] }`,
		rootHere + `environment { base = { (%[1]s) = 1, (%[1]s) = 2 } }`,
		rootHere + `environment { base = { for x in [1, 2] : upper(%s) => x } }`,
		rootHere + `redaction { patterns = { a = "(${%s}" } }`,
	} {
		path := filepath.Join(dir, "p.hcl")
		if got := refused(t, path, fmt.Sprintf(text, `env("HIDDEN")`)); strings.Contains(strings.ToLower(got), "marma") {
			t.Errorf("the value shows:\n%s", got)
		}
		got := refused(t, path, fmt.Sprintf(text, `"`+secret+`"`))
		lines := strings.Split(strings.ToLower(got), "\n")
		if !strings.Contains(lines[0]+lines[len(lines)-1], "marma") {
			t.Errorf("a literal does not show either, so this case tests nothing:\n%s", got)
		}
	}
}

func TestExcerptsMaskCredentials(t *testing.T) {
	password := "quiet" + "marmalade"
	text := rootHere + `environment { bse = { DB = "postgres://app:` + password + `@db/x" } }`
	if got := refused(t, filepath.Join(project(t), "p.hcl"), text, "[REDACTED:"); strings.Contains(got, password) {
		t.Errorf("got:\n%s", got)
	}
}

// nest wraps inner n times in layer, where @ marks the place.
func nest(layer, inner string, n int) string {
	before, after, _ := strings.Cut(layer, "@")
	return strings.Repeat(before, n) + inner + strings.Repeat(after, n)
}

func TestHostilePoliciesAreRefusedCheaply(t *testing.T) {
	dir := project(t)
	ten, long := "[0,1,2,3,4,5,6,7,8,9]", `"`+strings.Repeat("a", 50_000)+`"`
	for name, c := range map[string]struct{ expression, want string }{
		"size":         {`"` + strings.Repeat("a", 1<<20) + `"`, "1 MiB"},
		"pieces":       {nest("[@", "", 900_000), "too large"},
		"brackets":     {nest("[@]", "", 100_000), "too deeply"},
		"mismatched":   {nest("(],@", "", 50_000), "too deeply"},
		"templates":    {nest(`"${@}"`, "1", 10_000), "too deeply"},
		"directives":   {`"` + nest("%{if true}@%{endif}", "", 10_000) + `"`, "too long"},
		"unary":        {nest("!@", "true", 200_000), "too long"},
		"binary":       {nest("1+@", "1", 100_000), "too long"},
		"conditionals": {nest("true?1:@", "1", 50_000), "too long"},
		"splats":       {nest("@[*]", "home", 50_000), "too long"},
		"heredoc":      {"<<E\n" + strings.Repeat("a\n", 100_000) + "E\n", "too long"},
		"exponent":     {"1e600000000", "out of range"},
		"tiny":         {"1 + 1e-600000000", "out of range"},
		"disguised":    {nest("((((((((#))))))))\n@))))))))\n", "[]", 550), "Error: "},
		"digits":       {strings.Repeat("9", 100_000), "out of range"},
		"coerced":      {`"1e600000000" % 7`, "out of range"},
		"index":        {`[1]["1e600000000"]`, "out of range"},
		"squares":      {nest("[for x in @ : x*x]", "[9]", 28) + "[0]", "out of range"},
		"formatted":    {`format("%d", "1e600000000")`, "out of range"},
		"width":        {`format("%999999999s", "a")`, "two digits"},
		"loops":        {nest("[for x in "+ten+" : @]", "1", 12), "too costly"},
		"empty loops":  {nest("length([for x in "+ten+" : 1 if @ < 0])", "1", 12), "too costly"},
		"failing loop": {nest("length([for x in "+ten+" : @])", "nothing", 12), "too costly"},
		"doubling":     {nest(`[for x in @ : "${x}${x}${x}${x}"]`, `["a"]`, 28), "too costly"},
		"sharing":      {nest(`[for x in @ : [x,x,x,x]]`, `["a"]`, 28), "too costly"},
		"replace":      {`replace(` + long + `, "a", ` + long + `)`, "too costly"},
		"join":         {`join(` + long + `, split("", "` + strings.Repeat("a", 1500) + `"))`, "too costly"},
		"format":       {`format("` + strings.Repeat("%[1]s", 200) + `", "` + strings.Repeat("a", 500_000) + `")`, "too costly"},
		"distinct":     {`distinct(split("", ` + long + `))`, "too costly"},
	} {
		t.Run(name, func(t *testing.T) {
			cheaply(t, filepath.Join(dir, "p.hcl"), "state_dir = "+c.expression+"\n"+rootHere, c.want)
			if !strings.Contains(c.expression, "\n") {
				cheaply(t, filepath.Join(dir, "p.json"), fmt.Sprintf(`{"state_dir": %q, "process": {"root": "."}}`, "${"+c.expression+"}"), "Error: ")
			}
		})
	}
	cheaply(t, filepath.Join(dir, "p.hcl"), nest("a {\n@}\n", "", 40_000), "too deeply")
	cheaply(t, filepath.Join(dir, "p.json"), nest(`{"a":@}`, "1", 30_000), "too deeply")
	cheaply(t, filepath.Join(dir, "p.hcl"), strings.Repeat("a {}\n", 20_000), "more errors")
	cheaply(t, filepath.Join(dir, "p.hcl"), rootHere+`redaction { patterns = { a = "(`+strings.Repeat("a", 3000)+`){1000}" } }`, "Patterns too large")
}

// cheaply bounds all that a refusal allocates, freed or not.
func cheaply(t *testing.T, path, text, want string) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	message := refused(t, path, text, want)
	runtime.ReadMemStats(&after)
	if allocated := (after.TotalAlloc - before.TotalAlloc) >> 20; allocated > 256 || len(message) > 100_000 {
		t.Errorf("allocated %d MiB for a message of %d bytes", allocated, len(message))
	}
}

func manyRules(n int) string {
	var text strings.Builder
	text.WriteString(rootHere + "executable \"git\" {\n  decision = \"ask\"\n")
	for i := range n {
		fmt.Fprintf(&text, `  # The rule for one subcommand, with a comment of the usual length.
  rule "r%[1]d" {
    decision        = "allow"
    subcommands     = ["sub%[1]d", "sub%[1]d list"]
    flags           = ["--oneline", "-s", "-n VALUE", "--file PATH"]
    operands        = "paths"
    allow_untrusted = true
    match           = ["git sub%[1]d --oneline -n 5"]
    not_match       = ["git sub%[1]d --output=x"]
  }
`, i)
	}
	return text.String() + "}\n"
}

func TestAThousandRulesLoad(t *testing.T) {
	p := parse(t, project(t), manyRules(1000))
	if got := len(p.Executables[0].Rules); got != 1000 {
		t.Errorf("got %d rules", got)
	}
}

func BenchmarkParse(b *testing.B) {
	dir := project(b)
	for _, rules := range []int{0, 10, 100, 1000} {
		text := manyRules(rules)
		b.Run(fmt.Sprint(rules, " rules"), func(b *testing.B) {
			for b.Loop() {
				parse(b, dir, text)
			}
		})
	}
}

func FuzzParse(f *testing.F) {
	dir := project(f, "work/sub/")
	f.Add(fixture(f, "everything.hcl"), false)
	f.Add(fixture(f, "everything.json"), true)
	f.Add([]byte(rootHere+"executable \"\x1b[2J\u202e/a\" {} # \a"), false)
	f.Add([]byte(rootHere+`sandbox { read = [for i, p in concat(host_path, [null]) : format("%s/%d", p, i) if p != null] }`), false)
	f.Add([]byte(rootHere+`environment { base = merge({ (home) = true ? 1 / 0 : [][*].a[0] }, zipmap(["a"], ["%{if true}x%{endif}"])) }`), false)
	f.Fuzz(func(t *testing.T, text []byte, isJSON bool) {
		name := map[bool]string{false: "p.hcl", true: "p.json"}[isJSON]
		loadsOrExplains(t, text, filepath.Join(dir, name))
	})
}

func TestAnyExpressionLoadsOrIsExplained(t *testing.T) {
	path := filepath.Join(project(t), "p.hcl")
	leaves := strings.Fields(`null true 0 -1 2 0.5 1e30 "" "a" "%s%d" "%[9]v" "1e99" [] {} ["a",null] [1,[2]] {a=1} host_path env("PATH") x`)
	forms := strings.Fields(`[@,@] {(@)=@} @[@] @[*].a @.a -@ !@ (@+@) (@/@) (@%@) (@==@) (@?@:@) "${@}${@}" env(@,@) concat(@...)
		chomp(@) format(@,@) formatlist(@,@,@) join(@,@) replace(@,@,@) split(@,@) substr(@,@,@) trim(@,@) coalesce(@,@) coalescelist(@,@)
		compact(@) concat(@,@) contains(@,@) distinct(@) element(@,@) flatten(@) keys(@) length(@) lookup(@,@,@) max(@,@) merge(@,@)
		reverse(@) slice(@,@,@) sort(@) values(@) zipmap(@,@)`)
	forms = append(forms, "[for x in @ : @ if @]", "{ for x in @ : @ => @ }")
	settings := []string{"state_dir = @", "sandbox { read = @ }", "environment { base = @ }", "limits { job_count = @ }", "limits { stdin_bytes = @ }"}
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.SampledFrom(settings).Draw(t, "setting")
		for range rapid.IntRange(1, 3).Draw(t, "forms") {
			text = strings.Replace(text, "@", rapid.SampledFrom(forms).Draw(t, "form"), 1)
		}
		for strings.Contains(text, "@") {
			text = strings.Replace(text, "@", rapid.SampledFrom(leaves).Draw(t, "leaf"), 1)
		}
		t.Log(text)
		loadsOrExplains(t, []byte(rootHere+text), path)
	})
}

func loadsOrExplains(t rapid.TB, text []byte, path string) {
	p, err := config.Parse(text, path)
	message := fmt.Sprint(err)
	if err == nil {
		message = fmt.Sprint(p.Warnings())
		encoded, err := p.MarshalJSON()
		var sent config.Policy
		if err := errors.Join(err, sent.UnmarshalJSON(encoded)); err != nil {
			t.Fatal(err)
		}
		if again, err := sent.Validate(); err != nil || again.Digest() != p.Digest() {
			t.Fatalf("validating again changed the policy: %v\n%+v\n%+v", err, p, again)
		}
	}
	hidden := func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }
	if !utf8.ValidString(message) || strings.ContainsFunc(message, hidden) || strings.Contains(message, "panic in function") {
		t.Fatalf("unfit for a terminal: %q", message)
	}
}
