// Package panics keeps a panic in an embedding program's code from ending the host.
package panics

import "fmt"

// Catch runs work, and returns a panic in it as an error that names who.
func Catch(who string, work func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%s panicked: %v", who, r)
		}
	}()
	return work()
}
