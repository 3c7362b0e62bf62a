package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"net"
	"os"
	"path/filepath"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	api "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
)

// run keeps the plugin registered until ctx ends. A kubelet that restarts deletes every socket in dir, and forgets its plugins.
func run(ctx context.Context, dir, resource string, p *plugin) error {
	for ctx.Err() == nil {
		// A name of its own keeps a plugin that is ending from removing its successor's socket.
		socket := filepath.Join(dir, rand.Text()[:8]+".sock")
		if err := serveWhileRegistered(ctx, socket, resource, p); err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

func serveWhileRegistered(ctx context.Context, socket, resource string, p *plugin) error {
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return err
	}
	server := grpc.NewServer()
	api.RegisterDevicePluginServer(server, p)
	defer server.Stop()
	// The kubelet calls back during registration, so the server comes first.
	go func() { _ = server.Serve(listener) }() // it ends with Stop
	if err := register(ctx, socket, resource); err != nil && exists(socket) {
		return fmt.Errorf("registering with the kubelet: %w", err)
	}
	for ctx.Err() == nil && exists(socket) {
		time.Sleep(pollInterval)
	}
	return nil
}

func register(ctx context.Context, socket, resource string) error {
	kubelet, err := grpc.NewClient("unix://"+filepath.Join(filepath.Dir(socket), filepath.Base(api.KubeletSocket)),
		grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer kubelet.Close()
	_, err = api.NewRegistrationClient(kubelet).Register(ctx,
		&api.RegisterRequest{Version: api.Version, Endpoint: filepath.Base(socket), ResourceName: resource}, grpc.WaitForReady(true))
	if err == nil {
		log.Print("registered ", resource)
	}
	return err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
