package selftest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// TestCheckAgreesWithTheRealCluster holds each of check's samples of refusals against the API server and the AWS provider.
func TestCheckAgreesWithTheRealCluster(t *testing.T) {
	m := newMachineForAWS(t)
	file, err := filepath.Abs("../e2e/internal/check/testdata/refusals.yaml")
	m.Expect(err).NotTo(HaveOccurred())
	stdout, _ := m.run(1, "check", "-f", file, "--format", "json")
	var report struct {
		Findings []struct{ ID, Severity, Object string }
	}
	m.Expect(json.Unmarshal([]byte(stdout), &report)).To(Succeed())
	errorOf := map[string]string{}
	for _, f := range report.Findings {
		if f.Severity == "error" {
			errorOf[f.Object] = f.ID
		}
	}

	m.run(0, "up", "--provider", "aws", "--clock", "virtual", "--feature-gates", "NodeOverlay=true")
	config, err := clientcmd.BuildConfigFromFlags("", filepath.Join(m.cache, "clusters", "plumbline", "kubeconfig"))
	m.Expect(err).NotTo(HaveOccurred())
	config.QPS = -1
	api, err := client.New(config, client.Options{})
	m.Expect(err).NotTo(HaveOccurred())
	content, err := os.ReadFile(file)
	m.Expect(err).NotTo(HaveOccurred())
	var samples []*unstructured.Unstructured
	// The simulated AWS has an image of only its newest release.
	m.Expect(yaml.Unmarshal([]byte(strings.NewReplacer("@v20260101", "@latest", "@v1.50.0", "@latest").Replace(string(content))), &samples)).To(Succeed())

	name := func(o *unstructured.Unstructured) string { return strings.TrimSpace(o.GetKind() + " " + o.GetName()) }
	var reconciled []*unstructured.Unstructured
	var workload *unstructured.Unstructured
	for _, sample := range samples {
		sample.SetNamespace(metav1.NamespaceDefault)
		options := []client.CreateOption{client.FieldValidation(metav1.FieldValidationStrict), client.DryRunAll}
		isKarpenters := strings.HasPrefix(sample.GetAPIVersion(), "karpenter.")
		if isKarpenters {
			options = options[:1]
		} else if name(sample) == "Deployment gpu-limit" {
			workload = sample.DeepCopy()
		}
		err := api.Create(t.Context(), sample, options...)
		if said := errorOf[name(sample)]; (err != nil) != slices.Contains([]string{"invalid-field", "unknown-api", "removed-api"}, said) {
			t.Errorf("%s: check says %q, and the API server says %v", name(sample), said, err)
		} else if err == nil && isKarpenters {
			reconciled = append(reconciled, sample)
		}
	}

	conditions := func(sample *unstructured.Unstructured) []metav1.Condition {
		var stored struct {
			Status struct{ Conditions []metav1.Condition }
		}
		m.Expect(api.Get(t.Context(), client.ObjectKeyFromObject(sample), sample)).To(Succeed())
		content, err := sample.MarshalJSON()
		m.Expect(err).NotTo(HaveOccurred())
		m.Expect(json.Unmarshal(content, &stored)).To(Succeed())
		return stored.Status.Conditions
	}
	// That is time for many reconciles, so what is not Ready by then has been refused.
	m.run(0, "advance", "2m")
	// One pending pod has Karpenter look at every NodePool's instance types. It comes only now, because a NodePool
	// whose NodeOverlays are not yet worked out is also said to have none.
	m.Expect(api.Create(t.Context(), workload)).To(Succeed())
	m.run(0, "advance", "1m")
	var events corev1.EventList
	m.Expect(api.List(t.Context(), &events)).To(Succeed())
	for _, sample := range reconciled {
		found := ""
		if has := conditions(sample); !meta.IsStatusConditionTrue(has, "Ready") {
			found = "never-ready"
		} else if slices.ContainsFunc(events.Items, func(e corev1.Event) bool {
			return e.Reason == "NoCompatibleInstanceTypes" && fmt.Sprint(e.InvolvedObject.Kind, " ", e.InvolvedObject.Name) == name(sample)
		}) {
			found = "no-instance-type"
		}
		if said := errorOf[name(sample)]; said != found {
			t.Errorf("%s: check says %q, and the controller gives %q: %v", name(sample), said, found, conditions(sample))
		}
	}
	m.Expect(len(reconciled)).To(BeNumerically(">", 30))
}
