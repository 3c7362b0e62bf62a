package api

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/kwok/aws"
)

const (
	x86 = "x86_64"
	arm = "arm64"

	// The accounts from which Amazon publishes.
	al2023Owner       = "602401143452"
	bottlerocketOwner = "092701018921"

	// The minor versions of Kubernetes whose latest images can be found by name before SSM is asked for them.
	oldestMinor, newestMinor = 29, 40
)

var (
	al2023Version       = regexp.MustCompile(`^v\d{8}$`)
	bottlerocketVersion = regexp.MustCompile(`^v(\d+)\.(\d+)\.(\d+)$`)

	al2023Variants = map[string][]string{x86: {"standard", "nvidia", "neuron"}, arm: {"standard", "nvidia"}}
	// imageEpoch dates the images whose version is no date.
	imageEpoch = time.Date(2020, time.January, 1, 0, 0, 0, 0, time.UTC)
)

type image struct {
	aws.Image
	owner string
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

func imageID(name string) string { return "ami-0" + digest(name)[:16] }

func al2023Prefix(kubernetes, architecture, variant string) string {
	return fmt.Sprintf("amazon-eks-node-al2023-%s-%s-%s-", architecture, variant, kubernetes)
}

func (w *world) publishAL2023(kubernetes, architecture, variant, version string) string {
	created, err := time.Parse("v20060102", version)
	if err != nil {
		created = imageEpoch
	}
	return w.publish(al2023Owner, al2023Prefix(kubernetes, architecture, variant)+version, architecture, created)
}

// publishBottlerocket takes a flavor that is empty or -nvidia.
func (w *world) publishBottlerocket(kubernetes, architecture, flavor, version string) string {
	// A later version must have a later date, which is how the controller picks among images.
	created := imageEpoch
	for i, unit := range []time.Duration{1000 * 24 * time.Hour, 10 * 24 * time.Hour, time.Hour} {
		n, _ := strconv.Atoi(bottlerocketVersion.FindStringSubmatch(version)[i+1])
		created = created.Add(time.Duration(n) * unit)
	}
	name := fmt.Sprintf("bottlerocket-aws-k8s-%s%s-%s-%s-%s", kubernetes, flavor, lo.Ternary(architecture == arm, "aarch64", x86), version, digest(version)[:8])
	return w.publish(bottlerocketOwner, name, architecture, created)
}

func (w *world) publish(owner, name, architecture string, created time.Time) string {
	id := imageID(name)
	w.amazon[id] = image{aws.Image{ID: id, Name: name, Architecture: architecture, Created: created}, owner}
	return id
}

func (w *world) publishLatest() {
	for minor := oldestMinor; minor <= newestMinor; minor++ {
		kubernetes := "1." + strconv.Itoa(minor)
		for architecture, variants := range al2023Variants {
			for _, variant := range variants {
				w.publishAL2023(kubernetes, architecture, variant, w.account.LatestAL2023)
			}
			for _, flavor := range []string{"", "-nvidia"} {
				w.publishBottlerocket(kubernetes, architecture, flavor, w.account.LatestBottlerocket)
			}
		}
	}
}

func (w *world) image(id string) (aws.Image, bool) {
	if found, exists := w.amazon[id]; exists {
		return found.Image, true
	}
	return lo.Find(w.account.Images, func(i aws.Image) bool { return i.ID == id })
}

var images = listing[image]{
	key: func(i image) string { return i.ID }, named: "ImageId", missing: "InvalidAMIID.NotFound",
	tags: func(i image) aws.Tags { return i.Tags },
	filters: map[string]func(image) string{
		"image-id":     func(i image) string { return i.ID },
		"name":         func(i image) string { return i.Name },
		"architecture": func(i image) string { return i.Architecture },
		"state":        always[image]("available"),
	},
}

func (w *world) describeImages(r *request) ([]byte, *fault) {
	var all []image
	for _, public := range w.amazon {
		if slices.ContainsFunc(w.account.DeprecatedAL2023, func(version string) bool { return strings.HasSuffix(public.Name, "-"+version) }) {
			public.Deprecated = imageEpoch
		}
		// Only its owner is shown a deprecated image without asking for it.
		if public.Deprecated.IsZero() || r.form.get("IncludeDeprecated") == "true" || slices.Contains(r.form.list("ImageId"), public.ID) {
			all = append(all, public)
		}
	}
	for _, own := range w.account.Images {
		all = append(all, image{own, aws.AccountID})
	}
	if owners := r.form.list("Owner"); len(owners) > 0 {
		all = lo.Filter(all, func(i image, _ int) bool {
			return slices.Contains(owners, i.owner) || slices.Contains(owners, lo.Ternary(i.owner == aws.AccountID, "self", "amazon"))
		})
	}
	found, next, refusal := images.describe(r, all)
	if refusal != nil {
		return nil, refusal
	}
	type item struct {
		ID           string   `xml:"imageId"`
		Name         string   `xml:"name"`
		Owner        string   `xml:"imageOwnerId"`
		State        string   `xml:"imageState"`
		Architecture string   `xml:"architecture"`
		Created      string   `xml:"creationDate"`
		Deprecated   string   `xml:"deprecationTime,omitempty"`
		Tags         []xmlTag `xml:"tagSet>item"`
	}
	return ec2Reply(r, struct {
		Items []item `xml:"imagesSet>item"`
		Next  string `xml:"nextToken,omitempty"`
	}{lo.Map(found, func(i image, _ int) item {
		return item{i.ID, i.Name, i.owner, "available", i.Architecture, timestamp(i.Created), lo.Ternary(i.Deprecated.IsZero(), "", timestamp(i.Deprecated)), xmlTags(i.Tags)}
	}), next})
}

var (
	al2023Parameter       = regexp.MustCompile(`^/aws/service/eks/optimized-ami/(\d+\.\d+)/amazon-linux-2023/([^/]+)/([^/]+)/([^/]+)/image_id$`)
	bottlerocketParameter = regexp.MustCompile(`^/aws/service/bottlerocket/aws-k8s-(\d+\.\d+)(-nvidia)?/([^/]+)/([^/]+)/image_id$`)
)

// resolve returns the image that an SSM parameter names, or nothing if there is no such parameter. The account has none of its own.
func (w *world) resolve(parameter string) (string, *fault) {
	if m := al2023Parameter.FindStringSubmatch(parameter); m != nil {
		kubernetes, architecture, variant := m[1], m[2], m[3]
		version, exists := strings.CutPrefix(m[4], al2023Prefix(kubernetes, architecture, variant))
		if m[4] == "recommended" {
			version, exists = w.account.LatestAL2023, true
		}
		if !exists || !al2023Version.MatchString(version) || !slices.Contains(al2023Variants[architecture], variant) {
			return "", nil
		}
		return w.publishAL2023(kubernetes, architecture, variant, version), nil
	}
	if m := bottlerocketParameter.FindStringSubmatch(parameter); m != nil {
		version := lo.Ternary(m[4] == "latest", w.account.LatestBottlerocket, "v"+m[4])
		if !bottlerocketVersion.MatchString(version) || (m[3] != x86 && m[3] != arm) {
			return "", nil
		}
		return w.publishBottlerocket(m[1], m[3], m[2], version), nil
	}
	if strings.HasPrefix(parameter, "/aws/") {
		return "", unsupported("the public parameter %s: it has only those of the AL2023 and Bottlerocket images", parameter)
	}
	return "", nil
}

type (
	parameterInput struct {
		Name string
		// WithDecryption does nothing to a plain string.
		WithDecryption bool
	}
	parameter struct {
		Name, Type, DataType, Value string
		Version                     int
	}
	parameterOutput struct{ Parameter parameter }
)

func (w *world) getParameter(r *request, in parameterInput) (parameterOutput, *fault) {
	r.call.Resources = []string{in.Name}
	id, refusal := w.resolve(in.Name)
	if refusal == nil && id == "" {
		refusal = refuse("ParameterNotFound", "Parameter %s not found.", in.Name)
	}
	return parameterOutput{parameter{Name: in.Name, Type: "String", DataType: "text", Value: id, Version: 1}}, refusal
}
