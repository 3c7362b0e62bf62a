package results

import (
	"fmt"
	"path/filepath"

	"github.com/plumbline/plumbline/e2e/internal/release/crd"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

// CRDsFile says what the run's API server served.
const CRDsFile = "served-crds.json"

// CRDs is the content of [CRDsFile].
type CRDs struct {
	// WrittenBy tells the file from a user's of the same name.
	WrittenBy     string `json:"writtenBy"`
	SchemaVersion int    `json:"schemaVersion"`
	// Unread says why there are no Definitions, if the cluster would not show them.
	Unread      string           `json:"unread,omitempty"`
	Definitions []crd.Definition `json:"definitions"`
}

// ReadCRDs loads the [CRDsFile] in an artifacts folder.
func ReadCRDs(folder string) (CRDs, error) {
	path := filepath.Join(folder, CRDsFile)
	crds, err := text.ReadJSON[CRDs](path)
	if err != nil {
		return crds, err
	}
	if crds.SchemaVersion != SchemaVersion || crds.Definitions == nil {
		return crds, fmt.Errorf("%s is not plumbline's, or is from a newer one: it lacks definitions or schemaVersion %d", path, SchemaVersion)
	}
	for i, definition := range crds.Definitions {
		if err := definition.Validate(); err != nil {
			return crds, fmt.Errorf("%s: entry %d of definitions: %w", path, i+1, err)
		}
	}
	return crds, nil
}
