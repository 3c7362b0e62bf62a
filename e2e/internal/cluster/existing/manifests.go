package existing

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	yamlstream "go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	strictjson "sigs.k8s.io/json"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/yaml"

	"github.com/plumbline/plumbline/e2e/internal/text"
)

// nodeClassSuffix ends the kind of every provider's node class.
const nodeClassSuffix = "NodeClass"

// readNodeClass keeps what describes the class, and drops what identifies a stored one. Its type is the provider's, so it stays unstructured.
func readNodeClass(path string) (*unstructured.Unstructured, error) {
	document, err := readOne(path, "node class", func(kind string) bool { return strings.HasSuffix(kind, nodeClassSuffix) })
	if err != nil {
		return nil, err
	}
	var head metav1.PartialObjectMetadata
	class := &unstructured.Unstructured{}
	if err := errors.Join(json.Unmarshal(document, &head), class.UnmarshalJSON(document)); err != nil {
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

func readTemplate(path string) (spec karpv1.NodePoolSpec, _ error) {
	document, err := readOne(path, "NodePool", func(kind string) bool { return kind == "NodePool" })
	if err != nil {
		return spec, err
	}
	var pool struct {
		metav1.TypeMeta
		Metadata json.RawMessage      `json:"metadata"`
		Spec     *karpv1.NodePoolSpec `json:"spec"`
		Status   json.RawMessage      `json:"status"`
	}
	// A misspelt requirement or limit that was dropped would launch what the user has ruled out.
	unknown, err := strictjson.UnmarshalStrict(document, &pool)
	switch err = errors.Join(append(unknown, err)...); {
	case pool.APIVersion != "karpenter.sh/v1":
		return spec, fmt.Errorf("its apiVersion is %q; valid choices: karpenter.sh/v1", pool.APIVersion)
	case err != nil:
		return spec, err
	case pool.Spec == nil:
		return spec, errors.New("its NodePool has no spec")
	case pool.Spec.Replicas != nil:
		return spec, errors.New("its NodePool has replicas, and the specs need a pool that launches for pods")
	}
	return *pool.Spec, nil
}

// readOne returns, as JSON, the one document of a wanted kind. Others are passed over, so that one file can serve both flags.
func readOne(path, what string, wanted func(kind string) bool) ([]byte, error) {
	content, err := text.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var found [][]byte
	var kinds []string
	for documents := yamlstream.NewDecoder(bytes.NewReader(content)); ; {
		var node yamlstream.Node
		if err := documents.Decode(&node); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		document, kind, err := asJSON(&node)
		if err != nil {
			return nil, fmt.Errorf("the document at line %d: %w", node.Line, err)
		}
		kinds = append(kinds, kind)
		if wanted(kind) {
			found = append(found, document)
		}
	}
	if len(found) != 1 {
		return nil, fmt.Errorf("it must hold one %s, and holds %d; the kinds of its documents are %q", what, len(found), kinds)
	}
	return found[0], nil
}

func asJSON(node *yamlstream.Node) (document []byte, kind string, err error) {
	if document, err = yamlstream.Marshal(node); err == nil {
		document, err = yaml.YAMLToJSONStrict(document)
	}
	var head metav1.TypeMeta
	if err == nil && json.Unmarshal(document, &head) != nil {
		err = errors.New("it is not a Kubernetes object")
	}
	return document, head.Kind, err
}
