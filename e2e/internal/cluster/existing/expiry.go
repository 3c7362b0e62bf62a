package existing

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The only cluster-scoped object that Kubernetes deletes by age is a CertificateSigningRequest: once an hour,
// kube-controller-manager removes those that were denied over an hour ago. One owns all that a spec creates, so it goes even if plumbline was killed.
const (
	// deniedEarlier leaves the last drain some of the two hours.
	deniedEarlier = 10 * time.Minute
	// specLifetime ends a spec before its owner can go.
	specLifetime = time.Hour - deniedEarlier - 5*time.Minute
)

var ownerKind = certificatesv1.SchemeGroupVersion.WithKind("CertificateSigningRequest")

// createOwner asks a signer that does not exist to certify a key that is thrown away, and denies that.
func (c *Cluster) createOwner(ctx context.Context) ([]metav1.OwnerReference, error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	request, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
	if err != nil {
		return nil, err
	}
	owner := &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{Name: newName(), Labels: map[string]string{RunLabel: c.plan.Run}},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			SignerName: "plumbline.test/expiry", Usages: []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature},
			Request: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: request}),
		},
	}
	if err := c.api.Create(ctx, owner); err != nil {
		return nil, err
	}
	owner.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{{
		Type: certificatesv1.CertificateDenied, Status: corev1.ConditionTrue, Reason: "Expiry", Message: "A spec's objects are deleted with this request",
		// The cluster's clock counts, and not this machine's.
		LastUpdateTime: metav1.NewTime(owner.CreationTimestamp.Add(-deniedEarlier)),
	}}
	err = c.api.SubResource("approval").Update(ctx, owner)
	return []metav1.OwnerReference{{APIVersion: ownerKind.GroupVersion().String(), Kind: ownerKind.Kind, Name: owner.Name, UID: owner.UID}}, err
}
