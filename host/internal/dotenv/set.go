package dotenv

import "github.com/toolhost/toolhost/redaction"

// A secretSet holds each value once, up to its bounds.
type secretSet struct {
	list   []redaction.Secret
	values map[string]bool
	bytes  int
}

// add reports whether the set has the value afterwards.
func (s *secretSet) add(secret redaction.Secret) bool {
	if s.values[secret.Value] {
		return true
	}
	size := len(secret.Name) + len(secret.Value)
	if len(s.list) == maxSecrets || size > maxValueBytes || s.bytes+size > maxSecretBytes {
		return false
	}
	if s.values == nil {
		s.values = map[string]bool{}
	}
	s.values[secret.Value] = true
	s.list = append(s.list, secret)
	s.bytes += size
	return true
}
