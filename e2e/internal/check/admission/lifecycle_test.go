package admission

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/mod/semver"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline/plumbline/e2e/internal/release"
)

// A newer k8s.io/api drops the types that Kubernetes has removed, and their dates with them. They then belong in unrecorded.
func TestNoRemovalIsForgotten(t *testing.T) {
	for api, removed := range map[string]string{
		"apps/v1beta1 Deployment": "1.16", "apps/v1beta2 DaemonSet": "1.16", "extensions/v1beta1 Deployment": "1.16",
		"admissionregistration.k8s.io/v1beta1 ValidatingWebhookConfiguration": "1.22", "networking.k8s.io/v1beta1 Ingress": "1.22",
		"rbac.authorization.k8s.io/v1beta1 Role": "1.22", "scheduling.k8s.io/v1beta1 PriorityClass": "1.22", "storage.k8s.io/v1beta1 StorageClass": "1.22",
		"autoscaling/v2beta1 HorizontalPodAutoscaler": "1.25", "batch/v1beta1 CronJob": "1.25", "discovery.k8s.io/v1beta1 EndpointSlice": "1.25",
		"node.k8s.io/v1beta1 RuntimeClass": "1.25", "policy/v1beta1 PodDisruptionBudget": "1.25", "policy/v1beta1 PodSecurityPolicy": "1.25",
		"autoscaling/v2beta2 HorizontalPodAutoscaler": "1.26", "flowcontrol.apiserver.k8s.io/v1beta3 FlowSchema": "1.32",
	} {
		t.Run(api, func(t *testing.T) {
			apiVersion, kind, _ := strings.Cut(api, " ")
			NewWithT(t).Expect(unservedBuiltIn(schema.FromAPIVersionAndKind(apiVersion, kind), release.DefaultKubernetes)).
				To(HaveField("Problem", "Kubernetes removed "+api+" in "+removed))
		})
	}
}

func TestTheTablesReachTheNewestKubernetes(t *testing.T) {
	var newest uint
	for _, lifetime := range unrecorded {
		newest = max(newest, lifetime.since)
	}
	NewWithT(t).Expect(newest).To(Equal(minorOf(release.DefaultKubernetes)),
		"add what Kubernetes %s brought to unrecorded and newerFields", semver.MajorMinor(release.DefaultKubernetes))
}

func TestEveryBuiltInKindDecodesWhatItEncodes(t *testing.T) {
	g, kinds := NewWithT(t), builtIns().AllKnownTypes()
	g.Expect(len(kinds)).To(BeNumerically(">", 100))
	for kind, goType := range kinds {
		content, err := json.Marshal(reflect.New(goType).Interface())
		g.Expect(err).NotTo(HaveOccurred())
		fault, _ := decode(content, reflect.New(goType).Interface(), true)
		g.Expect(fault).To(BeNil(), "%s", kind)
	}
}
