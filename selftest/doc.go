// Package selftest tests plumbline itself on real clusters: its simulated world, its
// failure reports, and what it does when processes die. The -short flag skips all of it.
package selftest
