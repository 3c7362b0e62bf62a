//go:build !linux

package clock

// Start calls start, which is to start a program.
func Start[T any](_ bool, _ string, start func() (T, error)) (T, error) { return start() }
