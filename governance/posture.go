package governance

// Confinement is how far a backend contains the programs it runs.
type Confinement string

// The confinement levels.
const (
	Baseline Confinement = "baseline"
	Hardened Confinement = "hardened"
)

// Level says how far one dimension is enforced.
type Level string

// The levels, weakest first.
const (
	NotEnforced Level = "not_enforced"
	Partial     Level = "partial"
	Enforced    Level = "enforced"
)

// Enforcement has a level for each dimension of confinement.
type Enforcement struct {
	Filesystem         Level `json:"filesystem"`
	Network            Level `json:"network"`
	Resource           Level `json:"resource"`
	Syscall            Level `json:"syscall"`
	Identity           Level `json:"identity"`
	DaemonEscape       Level `json:"daemon_escape"`
	ProcessTreeCleanup Level `json:"process_tree_cleanup"`
	Timeout            Level `json:"timeout"`
}

// Shortfall names the dimensions that keep e from being Hardened.
func (e Enforcement) Shortfall() (dimensions []string) {
	need := func(dimension string, met bool) {
		if !met {
			dimensions = append(dimensions, dimension)
		}
	}
	need("filesystem", e.Filesystem == Enforced)
	need("network", e.Network == Enforced)
	need("resource", e.Resource == Enforced || e.Resource == Partial)
	need("syscall", e.Syscall == Enforced)
	need("identity", e.Identity == Enforced)
	need("daemon_escape", e.DaemonEscape == Enforced)
	return dimensions
}

// Confinement returns the level that e amounts to.
func (e Enforcement) Confinement() Confinement {
	if len(e.Shortfall()) > 0 {
		return Baseline
	}
	return Hardened
}
