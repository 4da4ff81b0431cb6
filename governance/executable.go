package governance

import (
	"path/filepath"
)

// Executable is one entry of the allowlist.
type Executable struct {
	// Label is a bare name or an absolute path. With Path it is only a name.
	Label string
	Path  string
	// Decision applies when no rule matches. Empty means Allow, and is only
	// valid without rules.
	Decision       Decision
	AllowUntrusted bool
	SHA256         string
	// Flags are the options that may stand before a subcommand.
	Flags []string
	Rules []Rule
	// Access is what the program gets when it is a whole call.
	Access Access `json:",omitzero"`
	// Login is what it is lent then.
	Login Login `json:",omitzero"`
	// ProjectChooses says that the name means the file that the call's PATH gives,
	// which the project can choose, as by a virtual environment.
	ProjectChooses bool `json:",omitempty"`
}

// AnyProgram is the label of the entry for every program that has none of its own.
const AnyProgram = "*"

// CeilingGate starts the Gate of a step that the machine's ceiling took.
const CeilingGate = "ceiling."

// IsAny reports whether this is the entry for every other program.
func (e Executable) IsAny() bool { return e.Label == AnyProgram }

// Name returns the bare name by which a request can mean this entry.
func (e Executable) Name() string { return filepath.Base(e.Label) }

// Rule decides the command lines of one executable that it matches.
type Rule struct {
	Name     string
	Decision Decision
	// Subcommands, and the patterns below, may hold a * for any text.
	Subcommands []string
	Flags       []string
	// RequiredFlags must all be on a line that an allow rule matches. An item, like a
	// key of the two tables, names one option: "--context", or "-X|--method".
	RequiredFlags []string `json:",omitzero"`
	// FlagValues narrow some of Flags down to the values that fit their patterns.
	FlagValues map[string][]string `json:",omitzero"`
	// UnlessFlags excuse a line from a deny or ask rule, if it surely has them all,
	// each with a value that fits its patterns, or with none if it has none.
	UnlessFlags map[string][]string `json:",omitzero"`
	// OperandPatterns must fit every operand for an allow rule, and any for the others.
	OperandPatterns []string `json:",omitzero"`
	// Operands is AnyOperands if empty.
	Operands       Operands
	MaxOperands    *int
	AllowUntrusted bool
	// Reason explains the rule's decision. The model is told it if that is deny or ask.
	Reason string
	// Match and NotMatch are example command lines, checked when the policy loads.
	Match    []string
	NotMatch []string
	// Access adds to the executable's, for the command lines that the rule decides. So does Login.
	Access Access `json:",omitzero"`
	Login  Login  `json:",omitzero"`
}

// Operands says which operands a rule accepts.
type Operands string

// The kinds of operands.
const (
	AnyOperands  Operands = "any"
	NoOperands   Operands = "none"
	PathOperands Operands = "paths"
	// FileOperands are paths that are not folders.
	FileOperands Operands = "files"
	// SearchOperands are grep's: a pattern, unless an option gives one, then paths.
	SearchOperands Operands = "pattern_then_paths"
	// ScriptOperands are those of sed, awk or jq: a script that only prints, then paths.
	ScriptOperands Operands = "script_then_paths"
)

// ArePaths reports whether operands of this kind are held under the root.
func (o Operands) ArePaths() bool {
	return o == PathOperands || o == FileOperands || o == SearchOperands || o == ScriptOperands
}

// Shell is the policy for command text.
type Shell struct {
	Allow          bool
	ExposeTool     bool
	Executable     string
	Approval       ShellApproval
	AllowUntrusted bool
}

// ShellApproval says when command text needs approval.
type ShellApproval string

// The shell's approval modes.
const (
	AskAlways  ShellApproval = "always"
	AskByRules ShellApproval = "rules"
	AskNever   ShellApproval = "never"
)
