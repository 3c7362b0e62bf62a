package check

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline/plumbline/e2e/internal/check/admission"
)

var (
	amiLatestDrifts = newRule("ami-latest-drifts", Warning, "aws/ami-alias-latest")

	_ = register(analyzer{order: 20, run: eachObject(latestAMIs)})
)

var ec2NodeClass = schema.GroupKind{Group: admission.AWSGroup, Kind: "EC2NodeClass"}

var (
	movingParameter = regexp.MustCompile(`^/aws/service/.*(/|-)(latest|recommended|current)(/|$)`)
	datedName       = regexp.MustCompile(`\d{8}|v\d+\.\d+\.\d+`)
)

func latestAMIs(_ *pass, s *subject) (findings []Finding) {
	if s.Kind.GroupKind() != ec2NodeClass || s.Unserved != nil {
		return nil
	}
	for i := range s.Field("spec.amiSelectorTerms").Len {
		path := fmt.Sprintf("spec.amiSelectorTerms[%d].alias", i)
		family, version, _ := strings.Cut(s.Field(path).Text, "@")
		// Windows has no other version to choose.
		fix := fmt.Sprintf("pin a version, as in %s@VERSION, and raise it when you choose to", family)
		if strings.HasPrefix(family, "windows") {
			fix = "select the image by id or by name, and change that when you choose to"
		}
		follows := lo.Ternary(version == "latest", "the alias "+family+"@latest", "")
		term := strings.TrimSuffix(path, "alias")
		if parameter := s.Text(term + "ssmParameter"); movingParameter.MatchString(parameter) {
			path, follows, fix = term+"ssmParameter", "the parameter "+parameter, "name the parameter of one release, and raise it when you choose to"
		} else if name := s.Text(term + "name"); strings.HasSuffix(name, "*") && !datedName.MatchString(name) {
			path, follows, fix = term+"name", "the name "+name, "name one image, and change that when you choose to"
		}
		if follows != "" {
			findings = append(findings, amiLatestDrifts.on(s.Object, path, details{
				follows + " follows every new image",
				"each release of the image drifts every node of this EC2NodeClass, with no change of yours",
				fix,
			}))
		}
	}
	return findings
}
