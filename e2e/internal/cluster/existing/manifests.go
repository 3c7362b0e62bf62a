package existing

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	strictjson "sigs.k8s.io/json"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

// nodeClassSuffix ends the kind of every provider's NodeClass.
const nodeClassSuffix = "NodeClass"

// readNodeClass keeps what describes the NodeClass, and drops what identifies a stored one. Its type is the provider's, so it stays unstructured.
func (p *Plan) readNodeClass() (_ *unstructured.Unstructured, err error) {
	if p.ClassDocument, err = readOne(p.NodeClassFile, "NodeClass", func(kind string) bool { return strings.HasSuffix(kind, nodeClassSuffix) }); err != nil {
		return nil, err
	}
	var head metav1.PartialObjectMetadata
	class := &unstructured.Unstructured{}
	if err := errors.Join(json.Unmarshal(p.ClassDocument, &head), class.UnmarshalJSON(p.ClassDocument)); err != nil {
		return nil, err
	}
	if !strings.Contains(head.APIVersion, "/") {
		return nil, fmt.Errorf("its apiVersion %q is not of the form group/version", head.APIVersion)
	}
	delete(class.Object, "metadata")
	delete(class.Object, "status")
	delete(head.Annotations, corev1.LastAppliedConfigAnnotation)
	// Labels stay behind: by them a GitOps tool would take the copy for its own.
	class.SetAnnotations(head.Annotations)
	return class, nil
}

func (p *Plan) readTemplate() (spec karpv1.NodePoolSpec, err error) {
	if p.PoolDocument, err = readOne(p.NodePoolFile, "NodePool", func(kind string) bool { return kind == "NodePool" }); err != nil {
		return spec, err
	}
	var pool struct {
		metav1.TypeMeta
		Metadata json.RawMessage      `json:"metadata"`
		Spec     *karpv1.NodePoolSpec `json:"spec"`
		Status   json.RawMessage      `json:"status"`
	}
	// A misspelt requirement or limit that was dropped would launch what the user has ruled out.
	unknown, err := strictjson.UnmarshalStrict(p.PoolDocument, &pool)
	err = errors.Join(append(unknown, err)...)
	switch {
	case pool.APIVersion != "karpenter.sh/v1":
		return spec, fmt.Errorf("its apiVersion is %q; valid choices: karpenter.sh/v1", pool.APIVersion)
	case err != nil:
		return spec, err
	case pool.Spec == nil:
		return spec, errors.New("its NodePool has no spec")
	case pool.Spec.Replicas != nil:
		return spec, errors.New("its NodePool has replicas, and the specs need a NodePool that launches for pods")
	}
	return *pool.Spec, nil
}

// readOne returns, as JSON, the one document of a wanted kind. Others are skipped, so that one file can serve both flags.
func readOne(path, what string, wanted func(kind string) bool) ([]byte, error) {
	content, err := text.ReadFile(path)
	if err != nil {
		return nil, err
	}
	documents, err := manifest.Parse(string(content))
	if err != nil {
		return nil, err
	}
	var found [][]byte
	var kinds []string
	for _, document := range documents {
		var head metav1.TypeMeta
		if json.Unmarshal(document.JSON(), &head) != nil {
			return nil, fmt.Errorf("the document at line %d: it is not a Kubernetes object", document.Line)
		}
		kinds = append(kinds, head.Kind)
		if wanted(head.Kind) {
			found = append(found, document.JSON())
		}
	}
	if len(found) != 1 {
		return nil, fmt.Errorf("expected one %s, found %d; the kinds of its documents are %q", what, len(found), kinds)
	}
	return found[0], nil
}
