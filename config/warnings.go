package config

// Warnings returns what a valid policy's author may not have meant.
func (p *Policy) Warnings() []Warning { return nil }
