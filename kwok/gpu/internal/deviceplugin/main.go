// Deviceplugin is the program in realnode.DevicePluginImage. It offers the kubelet devices that are nothing but ids.
package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/plumbline/plumbline/kwok/realnode"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: device-plugin RESOURCE COUNT")
	}
	count, err := strconv.Atoi(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	err = run(ctx, realnode.DevicePluginDir, os.Args[1], newPlugin(count, realnode.UnhealthyFile))
	stop()
	if err != nil {
		log.Fatal(err)
	}
}
