package governance

// Confinement is how far a backend contains the programs it runs.
type Confinement string

// The confinement levels.
const (
	Baseline Confinement = "baseline"
	Hardened Confinement = "hardened"
)
