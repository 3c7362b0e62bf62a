package api

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/samber/lo"
)

type role struct {
	RoleName, Path, Arn string
}

type iamTag struct{ Key, Value string }

// profile is an instance profile, as IAM sends it.
type profile struct {
	Name    string `xml:"InstanceProfileName"`
	ID      string `xml:"InstanceProfileId"`
	Path    string
	Arn     string
	Created string   `xml:"CreateDate"`
	Roles   []role   `xml:"Roles>member"`
	Tags    []iamTag `xml:"Tags>member"`
}

type profileResult struct{ InstanceProfile *profile }

func (w *world) profile(r *request) (*profile, *fault) {
	name := r.form.get("InstanceProfileName")
	r.call.Resources = lo.Compact([]string{name, r.form.get("RoleName")})
	p, found := w.profiles[name]
	if !found {
		return nil, &fault{status: http.StatusNotFound, code: "NoSuchEntity", message: "Instance Profile " + name + " cannot be found."}
	}
	return p, nil
}

func (w *world) roleOf(profileName string) string {
	return lo.FirstOrEmpty(lo.FromPtr(w.profiles[profileName]).Roles).RoleName
}

func conflict(code, message string) *fault {
	return &fault{status: http.StatusConflict, code: code, message: message}
}

func (w *world) createProfile(r *request) ([]byte, *fault) {
	name, path := r.form.get("InstanceProfileName"), cmp.Or(r.form.get("Path"), "/")
	r.call.Resources = []string{name}
	switch {
	case name == "" || len(name) > 128:
		return nil, refuse("ValidationError", "InstanceProfileName must have 1 to 128 characters.")
	case !strings.HasPrefix(path, "/") || !strings.HasSuffix(path, "/"):
		return nil, refuse("ValidationError", "Path must begin and end with /.")
	case lo.HasKey(w.profiles, name):
		return nil, conflict("EntityAlreadyExists", "Instance Profile "+name+" already exists.")
	}
	w.profiles[name] = &profile{
		Name: name, ID: "AIPA" + strings.ToUpper(digest(name)[:17]), Path: path, Arn: arn("iam", "instance-profile"+path+name), Created: timestamp(time.Now()),
		Tags: tagsIn(r),
	}
	return iamReply(r, profileResult{w.profiles[name]})
}

func tagsIn(r *request) []iamTag {
	return lo.Map(xmlTags(r.form.tags("Tags.member")), func(t xmlTag, _ int) iamTag { return iamTag(t) })
}

func (w *world) tagProfile(r *request) ([]byte, *fault) {
	p, refusal := w.profile(r)
	if refusal != nil {
		return nil, refusal
	}
	p.Tags = lo.UniqBy(append(tagsIn(r), p.Tags...), func(t iamTag) string { return t.Key })
	return iamReply(r, nothing{})
}

func (w *world) getProfile(r *request) ([]byte, *fault) {
	p, refusal := w.profile(r)
	if refusal != nil {
		return nil, refusal
	}
	return iamReply(r, profileResult{p})
}

func (w *world) deleteProfile(r *request) ([]byte, *fault) {
	p, refusal := w.profile(r)
	if refusal != nil {
		return nil, refusal
	}
	if len(p.Roles) > 0 {
		return nil, conflict("DeleteConflict", "Cannot delete entity, must remove roles from instance profile first.")
	}
	delete(w.profiles, p.Name)
	return iamReply(r, nothing{})
}

func (w *world) addRole(r *request) ([]byte, *fault) {
	p, refusal := w.profile(r)
	if refusal != nil {
		return nil, refusal
	}
	if len(p.Roles) > 0 {
		return nil, conflict("LimitExceeded", "Cannot exceed quota for InstanceSessionsPerInstanceProfile: 1")
	}
	name := r.form.get("RoleName")
	p.Roles = []role{{name, "/", arn("iam", "role/"+name)}}
	return iamReply(r, nothing{})
}

func (w *world) removeRole(r *request) ([]byte, *fault) {
	p, refusal := w.profile(r)
	if refusal != nil {
		return nil, refusal
	}
	if name := r.form.get("RoleName"); len(p.Roles) == 0 || p.Roles[0].RoleName != name {
		return nil, &fault{status: http.StatusNotFound, code: "NoSuchEntity", message: "The role with name " + name + " cannot be found."}
	}
	p.Roles = nil
	return iamReply(r, nothing{})
}

func (w *world) listProfiles(r *request) ([]byte, *fault) {
	prefix := cmp.Or(r.form.get("PathPrefix"), "/")
	r.call.Filters = []string{"path-prefix=" + prefix}
	size, refusal := r.form.count("MaxItems")
	if refusal != nil {
		return nil, refusal
	}
	matching := lo.FilterMap(lo.Values(w.profiles), func(p *profile, _ int) (profile, bool) {
		listed := *p
		listed.Tags = nil // as in IAM's own lists
		return listed, strings.HasPrefix(p.Path, prefix)
	})
	found, next, valid := page(r, matching, func(p profile) string { return p.Name }, size, r.form.get("Marker"))
	if !valid {
		return nil, refuse("ValidationError", "Invalid Marker.")
	}
	return iamReply(r, struct {
		Profiles    []profile `xml:"InstanceProfiles>member"`
		IsTruncated bool
		Marker      string `xml:",omitempty"`
	}{found, next != "", next})
}
