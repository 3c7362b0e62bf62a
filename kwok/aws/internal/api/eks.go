package api

import (
	"net/http"
	"path"
	"regexp"

	"github.com/plumbline/plumbline/kwok/aws"
)

var clusterPath = regexp.MustCompile(`^/clusters/[^/]+$`)

func clusterARN() string { return arn("eks", "cluster/"+aws.ClusterName) }

// describeCluster gives no endpoint and no version, which the controller is to have from its settings and the API server.
func (*world) describeCluster(r *request) ([]byte, *fault) {
	name := path.Base(r.path)
	r.call.Resources = []string{name}
	if name != aws.ClusterName {
		return nil, &fault{status: http.StatusNotFound, code: "ResourceNotFoundException", message: "No cluster found for name: " + name + "."}
	}
	type network struct {
		Family string `json:"ipFamily"`
		CIDR   string `json:"serviceIpv4Cidr"`
	}
	type cluster struct {
		Name    string  `json:"name"`
		ARN     string  `json:"arn"`
		Status  string  `json:"status"`
		Network network `json:"kubernetesNetworkConfig"`
	}
	return encodeJSON(struct {
		Cluster cluster `json:"cluster"`
	}{cluster{name, clusterARN(), "ACTIVE", network{"ipv4", "10.100.0.0/16"}}}), nil
}
