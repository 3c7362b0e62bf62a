package api

import (
	"net/http"
	"strings"
	"time"

	"github.com/plumbline/plumbline/kwok/aws"
)

const managedResourcePath = "/managedresources/"

// getManagedResource knows the cluster alone, which is always registered for zonal shift.
func (w *world) getManagedResource(r *request) ([]byte, *fault) {
	resource := strings.TrimPrefix(r.path, managedResourcePath)
	r.call.Resources = []string{resource}
	if resource != clusterARN() {
		return nil, &fault{status: http.StatusNotFound, code: "ResourceNotFoundException", message: "No managed resource found for: " + resource + "."}
	}
	type shift struct {
		Applied  string `json:"appliedStatus"`
		AwayFrom string `json:"awayFrom"`
		Expires  int64  `json:"expiryTime"`
	}
	shifts := []shift{}
	if active := w.account.ZonalShift; time.Now().Before(active.Expires) {
		shifts = append(shifts, shift{"APPLIED", zoneID(active.AwayFrom), active.Expires.Unix()})
	}
	return encodeJSON(struct {
		ARN    string  `json:"arn"`
		Name   string  `json:"name"`
		Shifts []shift `json:"zonalShifts"`
	}{resource, aws.ClusterName, shifts}), nil
}
