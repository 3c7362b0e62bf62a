package text

import "fmt"

// Counted is like "1 node" or "2 nodes".
func Counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
