package local

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/e2e-framework/support"
)

// proxyIdentity names the kubeconfig by which Karpenter reaches the proxy.
const proxyIdentity = "karpenter-proxied"

// WithProxy passes all of Karpenter's requests, and its simulated cloud's, through a transport that may change them or their answers.
// The proxy runs in this process, so such a cluster cannot be kept.
func WithProxy(wrap func(http.RoundTripper) http.RoundTripper) support.ClusterOpts {
	return option(func(c *Cluster) { c.wrap = wrap })
}

// startProxy serves Karpenter alone, and speaks to the API server with its certificate.
func (c *Cluster) startProxy() error {
	if c.wrap == nil {
		return nil
	}
	kubeconfig, err := clientcmd.LoadFromFile(c.kubeconfigOf(karpenterUser))
	if err != nil {
		return err
	}
	config, err := clientcmd.NewDefaultClientConfig(*kubeconfig, nil).ClientConfig()
	if err != nil {
		return err
	}
	transport, transportErr := rest.TransportFor(config)
	serving, servingErr := tls.LoadX509KeyPair(c.dir.Path(servingKeyPairFile), c.dir.Path(servingKeyPairFile))
	clients, clientsErr := cert.NewPoolFromBytes(config.CAData)
	if err := errors.Join(transportErr, servingErr, clientsErr); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(loopback, "0"))
	if err != nil {
		return err
	}
	// Every stop of Karpenter breaks connections, and its own log has the errors that matter.
	quiet := log.New(io.Discard, "", 0)
	target := &url.URL{Scheme: "https", Host: c.ports.apiServer.address()}
	c.proxy = &http.Server{
		Handler: &httputil.ReverseProxy{
			Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: c.wrap(transport), FlushInterval: -1, ErrorLog: quiet,
			ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
				http.Error(w, "proxy: "+err.Error(), http.StatusBadGateway)
			},
		},
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{serving}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: clients, VerifyConnection: onlyKarpenter},
		ErrorLog:  quiet,
	}
	go func(server *http.Server, die context.CancelCauseFunc) {
		if err := server.ServeTLS(listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
			die(fmt.Errorf("the proxy ended: %w", err))
		}
	}(c.proxy, c.supervisor.die)
	kubeconfig.Clusters[c.name].Server = "https://" + listener.Addr().String()
	return clientcmd.WriteToFile(*kubeconfig, c.kubeconfigOf(proxyIdentity))
}

func onlyKarpenter(connection tls.ConnectionState) error {
	if name := connection.PeerCertificates[0].Subject.CommonName; name != karpenterUser {
		return fmt.Errorf("the proxy is not for %s", name)
	}
	return nil
}

func (c *Cluster) karpenterKubeconfig() string {
	if c.proxy != nil {
		return c.kubeconfigOf(proxyIdentity)
	}
	return c.kubeconfigOf(karpenterUser)
}

func (c *Cluster) stopProxy() {
	if c.proxy != nil {
		_ = c.proxy.Close() // the listener is released either way
		c.proxy = nil
	}
}
