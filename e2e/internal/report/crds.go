package report

import (
	"encoding/json"

	"github.com/plumbline/plumbline/e2e/internal/crd"
)

// CRDsFile says what the run's API server served.
const CRDsFile = "served-crds.json"

const crdsSignature = "{\n  \"writtenBy\": \"plumbline\","

// CRDs is the content of [CRDsFile].
type CRDs struct {
	// WrittenBy tells the file from a user's of the same name.
	WrittenBy     string `json:"writtenBy"`
	SchemaVersion int    `json:"schemaVersion"`
	// Unread says why there are no Definitions, if the cluster would not show them.
	Unread      string           `json:"unread,omitempty"`
	Definitions []crd.Definition `json:"definitions"`
}

// WriteCRDs replaces [CRDsFile] in one step, in a folder that the run holds.
func WriteCRDs(folder string, crds CRDs) error {
	crds.WrittenBy, crds.SchemaVersion = "plumbline", SchemaVersion
	if crds.Definitions == nil {
		crds.Definitions = []crd.Definition{}
	}
	content, err := json.MarshalIndent(crds, "", "  ")
	if err != nil {
		return err
	}
	return (&Folder{Path: folder}).replace(CRDsFile, append(content, '\n'))
}
