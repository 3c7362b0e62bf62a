//go:build !linux

package clock

// Start calls start, which is to start a program.
func (*Clock) Start(_ string, start func() error) error { return start() }
