// Package usererr tells the errors that the user's input causes from those of the environment, where only trying can show which it is.
package usererr

import "errors"

type badInput struct{ error }

func (b badInput) Unwrap() error { return b.error }

// BadInput marks an error, if there is one, as the input's fault.
func BadInput(err error) error {
	if err == nil {
		return nil
	}
	return badInput{err}
}

// IsBadInput reports whether an error is marked.
func IsBadInput(err error) bool { return errors.As(err, new(badInput)) }
