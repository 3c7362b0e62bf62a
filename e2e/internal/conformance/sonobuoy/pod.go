package sonobuoy

import (
	"archive/tar"
	"compress/gzip"
	"encoding/xml"
	"errors"
	"os"
	"path/filepath"

	"github.com/onsi/ginkgo/v2/reporters"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/plumbline/plumbline/e2e/internal/text"
)

// The JUnit files that Sonobuoy reads. It takes a skip for a pass, so the second has one case that passes only if the profiles did.
const (
	specsFile   = "junit.xml"
	verdictFile = "conformance-junit.xml"
)

// Pod is the plugin's own.
type Pod struct {
	// Results is the folder that Sonobuoy's worker shares.
	Results string
}

// Artifacts is the folder that goes back to Sonobuoy.
func (p Pod) Artifacts() string { return filepath.Join(p.Results, "artifacts") }

// WriteKubeconfig returns the path of one for the pod's service account. It names the token's file, which the kubelet renews.
func (p Pod) WriteKubeconfig() (string, error) {
	config, err := rest.InClusterConfig()
	if err != nil {
		return "", err
	}
	const name = "in-cluster"
	path := filepath.Join(p.Results, "kubeconfig")
	return path, clientcmd.WriteToFile(api.Config{
		CurrentContext: name,
		Contexts:       map[string]*api.Context{name: {Cluster: name, AuthInfo: name}},
		Clusters:       map[string]*api.Cluster{name: {Server: config.Host, CertificateAuthority: config.CAFile}},
		AuthInfos:      map[string]*api.AuthInfo{name: {TokenFile: config.BearerTokenFile}},
	}, path)
}

// HandBack gives Sonobuoy the artifacts, and the run's failure if it had one.
func (p Pod) HandBack(failure error) error {
	verdict := reporters.JUnitTestCase{Name: "every profile passes", Classname: "conformance", Status: "passed"}
	suite := reporters.JUnitTestSuite{Name: "conformance", Tests: 1}
	if failure != nil {
		verdict.Status, verdict.Failure, suite.Failures = "failed", &reporters.JUnitFailure{Message: failure.Error(), Type: "failed"}, 1
	}
	suite.TestCases = append(suite.TestCases, verdict)
	content, err := xml.MarshalIndent(reporters.JUnitTestSuites{Tests: 1, Failures: suite.Failures, TestSuites: []reporters.JUnitTestSuite{suite}}, "", "  ")
	if err := errors.Join(err, os.MkdirAll(p.Artifacts(), 0o755)); err != nil {
		return err
	}
	archive := filepath.Join(p.Results, "plumbline.tar.gz")
	if err := errors.Join(text.WriteFile(filepath.Join(p.Artifacts(), verdictFile), content), pack(archive, p.Artifacts())); err != nil {
		return err
	}
	return text.WriteFile(filepath.Join(p.Results, "done"), []byte(archive))
}

func pack(dest, folder string) error {
	file, err := os.Create(dest)
	if err != nil {
		return err
	}
	zipped := gzip.NewWriter(file)
	archive := tar.NewWriter(zipped)
	return errors.Join(archive.AddFS(os.DirFS(folder)), archive.Close(), zipped.Close(), file.Close())
}
