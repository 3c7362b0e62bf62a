// App is the program in realnode.AppImage. Like a simulated pod, it uses its whole grace period.
// With the argument "started" it is the probe of such a container, and with "pause" it holds a pod's sandbox.
package main

import (
	"encoding/json"
	"log"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/plumbline/plumbline/kwok/realnode"
)

const terminationLog = "/dev/termination-log"

func main() {
	if slices.Contains(os.Args[1:], "started") {
		if message, err := os.ReadFile(terminationLog); len(message) == 0 {
			log.Fatal("no report yet: ", err)
		}
		return
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM)
	if slices.Contains(os.Args[1:], "pause") {
		<-signals
		return
	}
	report := realnode.Report{Devices: os.Getenv(realnode.DevicesVariable)}
	leave(report)
	<-signals
	report.Signalled = time.Now()
	leave(report)
	for range signals {
		log.Print("ignoring another SIGTERM")
	}
}

// leave writes the termination message early, as SIGKILL gives no warning.
func leave(report realnode.Report) {
	message, err := json.Marshal(report)
	if err == nil {
		err = os.WriteFile(terminationLog, message, 0o644)
	}
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("%s", message)
}
