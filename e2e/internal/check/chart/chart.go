// Package chart knows which values a release of Karpenter's Helm chart reads.
package chart

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

// Chart has the path of every value that the chart declares or uses. It is true for one that is passed on whole, with any keys below it.
type Chart struct{ values map[string]bool }

var reference = regexp.MustCompile(`\.Values\.([\w.]+)`)

// Read loads a chart's folder.
func Read(dir string) (*Chart, error) {
	defaults, err := manifest.ReadPlain(filepath.Join(dir, "values.yaml"), nil)
	if err != nil {
		return nil, fmt.Errorf("reading Karpenter's chart: %w", err)
	}
	// Helm itself gives a chart these two.
	c := &Chart{map[string]bool{"global": true, "enabled": true}}
	c.declare(defaults, "")
	templates, _ := filepath.Glob(filepath.Join(dir, "templates", "*")) // the pattern is valid
	for _, name := range templates {
		content, _ := os.ReadFile(name) // it may be a folder
		for _, match := range reference.FindAllSubmatch(content, -1) {
			path := string(match[1])
			// A helper takes all settings, to read a few of them.
			c.values[path] = c.values[path] || path != "settings"
			for i, letter := range path {
				if letter == '.' && !c.Has(path[:i]) {
					c.values[path[:i]] = false
				}
			}
		}
	}
	return c, nil
}

func (c *Chart) declare(at manifest.Object, prefix string) {
	for key, value := range at.Parts() {
		if key != "" {
			c.values[prefix+key] = value.Field("").Len == 0
			c.declare(value, prefix+key+".")
		}
	}
}

// Has reports whether the chart reads a value.
func (c *Chart) Has(path string) bool {
	_, known := c.values[path]
	return known
}

// Unknown is a value that the chart does not read.
type Unknown struct {
	Path string
	// Meant is the path that was likely meant, if any.
	Meant string
}

// Unknown returns those among a user's values.
func (c *Chart) Unknown(values manifest.Object) []Unknown { return c.unknown(values, "") }

func (c *Chart) unknown(at manifest.Object, prefix string) (found []Unknown) {
	for key, value := range at.Parts() {
		switch whole, known := c.values[prefix+key]; {
		case key == "" || whole || !value.Has(""):
		case known:
			found = append(found, c.unknown(value, prefix+key+".")...)
		default:
			found = append(found, Unknown{prefix + key, c.meant(prefix, key)})
		}
	}
	return found
}

// meant looks for a sibling that is spelt almost alike, and then for the same key elsewhere.
func (c *Chart) meant(prefix, key string) string {
	var siblings, elsewhere []string
	for _, path := range slices.Sorted(maps.Keys(c.values)) {
		if name, below := strings.CutPrefix(path, prefix); below && !strings.Contains(name, ".") {
			siblings = append(siblings, name)
		} else if strings.EqualFold(path[strings.LastIndex(path, ".")+1:], key) {
			elsewhere = append(elsewhere, path)
		}
	}
	if near := text.Closest(key, siblings); near != "" && (len(elsewhere) != 1 || strings.EqualFold(near, key)) {
		return prefix + near
	} else if len(elsewhere) == 1 {
		return elsewhere[0]
	}
	return ""
}
