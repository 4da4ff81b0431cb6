package sdk

import "slices"

// Capability is a part of Setup that a backend must declare to be trusted with.
// One that was built before that part existed would ignore it without a word.
type Capability string

// The capabilities.
const (
	// PathPatterns says that the backend applies Sandbox.Patterns.
	PathPatterns Capability = "path_patterns"
	// CallFiles says that it applies Spec.Files.
	CallFiles Capability = "call_files"
	// ShowsStandIns says that it applies Setup.StandIns.
	ShowsStandIns Capability = "stand_ins"
	// CarriesNetwork says that it brings programs' names and connections to
	// Streams.Network, and publishes Spec.Ports.
	CarriesNetwork Capability = "network"
	// GivesTerminal says that it applies Spec.Terminal.
	GivesTerminal Capability = "terminal"
)

// Lacks returns the capabilities that setup needs and the backend does not declare.
func (d Description) Lacks(setup Setup) []Capability {
	var needed []Capability
	if len(setup.Sandbox.Patterns) > 0 {
		needed = append(needed, PathPatterns)
	}
	if len(setup.StandIns.Paths) > 0 {
		needed = append(needed, ShowsStandIns)
	}
	return slices.DeleteFunc(needed, func(c Capability) bool { return slices.Contains(d.Capabilities, c) })
}
