package aws

import "strings"

// Environment is all that the controller is told of AWS. It sends every request to the simulator at this URL, even one
// that ignores the endpoint, and it has no cause to look for credentials or a region in a file or the instance metadata.
func Environment(url string) map[string]string {
	return map[string]string{
		"AWS_ENDPOINT_URL": url, "HTTP_PROXY": url, "HTTPS_PROXY": url,
		"AWS_REGION": Region, "AWS_ACCESS_KEY_ID": AccessKeyID, "AWS_SECRET_ACCESS_KEY": "simulated",
		"AWS_EC2_METADATA_DISABLED":   "true",
		"AWS_CONFIG_FILE":             "/dev/null",
		"AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
	}
}

// Diverts reports whether an environment variable is one of the SDK's or a proxy's, and so might lead the controller away from the simulator.
func Diverts(name string) bool {
	name = strings.ToUpper(name)
	return strings.HasPrefix(name, "AWS_") && name != "AWS_FEATURE_GATES" || strings.HasSuffix(name, "_PROXY") || name == "HOME"
}

// AccessKeyID is the only one that the simulator accepts. A request with any other is [Call.Unsupported].
const AccessKeyID = "SIMULATED"
