package aws

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestNoSettingLeadsAwayFromTheSimulator(t *testing.T) {
	g := NewWithT(t)
	for name := range Environment("http://127.0.0.1:1") {
		g.Expect(Diverts(name)).To(BeTrue(), name)
	}
	for name, diverts := range map[string]bool{
		"AWS_ENDPOINT_URL_EC2": true, "AWS_PROFILE": true, "no_proxy": true, "HOME": true,
		"AWS_FEATURE_GATES": false, "FEATURE_GATES": false, "RESERVED_ENIS": false,
	} {
		g.Expect(Diverts(name)).To(Equal(diverts), name)
	}
}
