// App is the program in realnode.AppImage. Like a simulated pod, it uses its whole grace period.
// With the argument "pause" it holds a pod's sandbox instead, and ends when asked to.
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

func main() {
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
		err = os.WriteFile("/dev/termination-log", message, 0o644)
	}
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("%s", message)
}
