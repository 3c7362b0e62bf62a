// Package suites holds plumbline's specs, one file for each area. Importing it registers them.
package suites
