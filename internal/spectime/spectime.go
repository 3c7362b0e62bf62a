// Package spectime gives the fixtures the time of the cluster that a spec runs on. A process runs one spec at a time.
package spectime

import "time"

// Now is set before each spec begins.
var Now = time.Now
