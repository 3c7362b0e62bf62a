// Simulator serves the simulated AWS, and runs its instances in one cluster. It prints a line for each call.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/plumbline/plumbline/kwok/aws/internal/api"
	"github.com/plumbline/plumbline/kwok/aws/internal/catalogue"
	"github.com/plumbline/plumbline/kwok/aws/internal/machines"
)

func main() {
	// The default set is taken: controller-runtime has its own --kubeconfig there.
	flags := flag.NewFlagSet("simulator", flag.ExitOnError)
	listen := flags.String("listen", "", "the `host:port` to serve on")
	kubeconfig := flags.String("kubeconfig", "", "the `file` that names the cluster; without it, the one that this pod runs in")
	_ = flags.Parse(os.Args[1:]) // it exits on an error
	if flags.NArg() > 0 {
		log.Fatalf("unexpected argument %q", flags.Arg(0))
	}
	if err := serve(*listen, *kubeconfig); err != nil {
		log.Fatal(err)
	}
}

func serve(address, kubeconfig string) error {
	// Anyone who reaches the simulator can create Nodes, so it binds every interface only if told to.
	if host, _, err := net.SplitHostPort(address); err != nil || host == "" {
		return fmt.Errorf("--listen needs a host and a port, as in 127.0.0.1:4566, and got %q", address)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	config, err := clusterConfig(kubeconfig)
	if err != nil {
		return fmt.Errorf("finding the cluster: %w", err)
	}
	types, err := catalogue.Types(ctx)
	if err != nil {
		return err
	}
	instances, err := machines.New(config)
	if err != nil {
		return err
	}
	server := &http.Server{Addr: address, Handler: api.New(types, instances, os.Stdout), ReadHeaderTimeout: time.Minute}
	// A graceful shutdown would wait for the controller's long poll of the queue.
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// clusterConfig never falls back on KUBECONFIG or ~/.kube/config, which may name a real cluster.
func clusterConfig(kubeconfig string) (*rest.Config, error) {
	if kubeconfig == "" {
		return rest.InClusterConfig()
	}
	file, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfig}).Load()
	if err != nil {
		return nil, err
	}
	return clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
}
