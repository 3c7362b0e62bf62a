package local

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"net"
	"os"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/plumbline/plumbline/e2e/history"
)

// Each component has its own identity, so that the audit log says who did what.
const (
	adminUser             = "plumbline"
	controllerManagerUser = "system:kube-controller-manager"
	schedulerUser         = "system:kube-scheduler"
	kwokUser              = "kwok"
	cloudUser             = history.CloudUser
	karpenterUser         = history.KarpenterUser
)

// A key pair file holds a certificate and its key.
const (
	clusterCAFile      = "ca.crt"
	servingKeyPairFile = "apiserver.pem"
	etcdCAFile         = "etcd-ca.crt"
	etcdKeyPairFile    = "etcd.pem"
	tokenKeyFile       = "service-account.key"
)

func (c *Cluster) kubeconfigOf(user string) string {
	if user == adminUser {
		return c.dir.Path("kubeconfig")
	}
	return c.dir.Path(strings.TrimPrefix(user, "system:") + ".kubeconfig")
}

func (c *Cluster) writeCredentials() error {
	// etcd has an authority of its own, or any client of the API server could go around RBAC.
	clusterCA, clusterErr := newAuthority("plumbline")
	etcdCA, etcdErr := newAuthority("plumbline-etcd")
	if err := errors.Join(clusterErr, etcdErr); err != nil {
		return err
	}
	serving, servingErr := clusterCA.issue(pkix.Name{CommonName: apiServer})
	etcdPair, etcdErr := etcdCA.issue(pkix.Name{CommonName: etcd})
	tokenKey, tokenErr := keyutil.MakeEllipticPrivateKeyPEM()
	errs := []error{servingErr, etcdErr, tokenErr}
	for name, content := range map[string][]byte{
		clusterCAFile: clusterCA.pem, servingKeyPairFile: serving.joined(),
		etcdCAFile: etcdCA.pem, etcdKeyPairFile: etcdPair.joined(),
		tokenKeyFile: tokenKey,
	} {
		errs = append(errs, os.WriteFile(c.dir.Path(name), content, 0o600))
	}
	for _, subject := range []pkix.Name{
		{CommonName: adminUser, Organization: []string{"system:masters"}},
		{CommonName: controllerManagerUser}, {CommonName: schedulerUser}, {CommonName: kwokUser}, {CommonName: karpenterUser}, {CommonName: cloudUser},
	} {
		errs = append(errs, c.writeKubeconfig(clusterCA, subject))
	}
	return errors.Join(errs...)
}

func (c *Cluster) writeKubeconfig(ca authority, subject pkix.Name) error {
	pair, err := ca.issue(subject)
	if err != nil {
		return err
	}
	user := subject.CommonName
	config := clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{c.name: {Server: c.ports.apiServer.url("https"), CertificateAuthorityData: ca.pem}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{user: {ClientCertificateData: pair.cert, ClientKeyData: pair.key}},
		Contexts:       map[string]*clientcmdapi.Context{c.name: {Cluster: c.name, AuthInfo: user}},
		CurrentContext: c.name,
	}
	if user == adminUser {
		if c.admin, err = clientcmd.NewDefaultClientConfig(config, nil).ClientConfig(); err != nil {
			return err
		}
	}
	return clientcmd.WriteToFile(config, c.kubeconfigOf(user))
}

type authority struct {
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
	pem  []byte
}

type keyPair struct{ cert, key []byte }

func (k keyPair) joined() []byte { return append(append([]byte{}, k.cert...), k.key...) }

func newAuthority(name string) (ca authority, err error) {
	if ca.key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
		return ca, err
	}
	// It lasts ten years, in which a virtual clock may start anywhere.
	if ca.cert, err = cert.NewSelfSignedCACert(cert.Config{CommonName: name, NotBefore: time.Now().AddDate(-5, 0, 0)}, ca.key); err != nil {
		return ca, err
	}
	ca.pem, err = cert.EncodeCertificates(ca.cert)
	return ca, err
}

// issue returns a key pair that serves on loopback and authenticates as subject.
func (ca authority) issue(subject pkix.Name) (pair keyPair, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return pair, err
	}
	raw, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:     subject,
		NotBefore:   ca.cert.NotBefore,
		NotAfter:    ca.cert.NotAfter,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		IPAddresses: []net.IP{net.ParseIP(loopback)},
	}, ca.cert, key.Public(), ca.key)
	if err != nil {
		return pair, err
	}
	if pair.cert, err = cert.EncodeCertificates(&x509.Certificate{Raw: raw}); err != nil {
		return pair, err
	}
	pair.key, err = keyutil.MarshalPrivateKeyToPEM(key)
	return pair, err
}
