package threatapis

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/agentpay/agentpay/capabilities/threat"
)

var errNoPackage = errors.New("the reply does not describe a package and its versions")

// NPM reads an npm registry. Its URL is asked for at the first use, since finding it may run npm.
type NPM struct {
	HTTP *http.Client
	URL  func() string
}

// Package reads the full document, since the short one has no dates. Old ones vary in the type of nearly every field.
func (n NPM) Package(ctx context.Context, name string) (*threat.Package, error) {
	var document struct {
		Name     string
		Tags     map[string]any `json:"dist-tags"`
		Time     map[string]any
		Versions map[string]struct{ Deprecated, Scripts, HasInstallScript any }
	}
	err := Service{n.HTTP, n.URL()}.ask(ctx, request{path: url.PathEscape(name)}, &document)
	if errors.Is(err, notFound) || err == nil && len(document.Versions) == 0 && document.Time["unpublished"] != nil {
		return nil, nil
	}
	text := func(value any) string { text, _ := value.(string); return text }
	record := &threat.Package{Name: document.Name, Latest: text(document.Tags["latest"]), Created: threat.ReadTime(text(document.Time["created"])), Releases: map[string]threat.Release{}}
	if err != nil || record.Latest == "" || len(document.Versions) == 0 {
		return nil, cmp.Or(err, errNoPackage)
	}
	for version, each := range document.Versions {
		release := threat.Release{Published: threat.ReadTime(text(document.Time[version])), Deprecation: text(each.Deprecated)}
		if each.Deprecated == true {
			release.Deprecation = "deprecated"
		}
		scripts, _ := each.Scripts.(map[string]any)
		for _, script := range []string{"preinstall", "install", "postinstall"} {
			if scripts[script] != nil {
				release.InstallScripts = append(release.InstallScripts, script)
			}
		}
		if each.HasInstallScript == true && release.InstallScripts == nil {
			release.InstallScripts = []string{"install"}
		}
		record.Releases[version] = release
	}
	if record.Created.IsZero() { // Mirrors often leave it out.
		record.Created = firstPublished(record.Releases)
	}
	record.Held = strings.HasPrefix(record.Latest, "0.0.") && strings.Contains(record.Latest, "-security")
	return record, nil
}

// PyPI reads the JSON API of a Python index.
type PyPI struct{ Service }

// Package takes the first upload for the package's beginning.
func (p PyPI) Package(ctx context.Context, name string) (*threat.Package, error) {
	var project struct {
		Info     struct{ Name, Version string }
		Releases map[string][]struct {
			Uploaded string `json:"upload_time_iso_8601"`
			Yanked   bool
			Reason   string `json:"yanked_reason"`
		}
	}
	err := p.ask(ctx, request{path: "pypi/" + name + "/json"}, &project)
	if errors.Is(err, notFound) {
		return nil, nil
	}
	record := &threat.Package{Name: project.Info.Name, Latest: project.Info.Version, Releases: map[string]threat.Release{}}
	for version, files := range project.Releases {
		var release threat.Release
		for _, file := range files {
			if uploaded := threat.ReadTime(file.Uploaded); release.Published.IsZero() || !uploaded.IsZero() && uploaded.Before(release.Published) {
				release.Published = uploaded
			}
			if file.Yanked {
				release.Deprecation = cmp.Or(file.Reason, "yanked")
			}
		}
		record.Releases[version] = release
	}
	record.Created = firstPublished(record.Releases)
	if err != nil || record.Latest == "" || len(record.Releases) == 0 {
		return nil, cmp.Or(err, errNoPackage)
	}
	return record, nil
}

// firstPublished is zero if no release has a date.
func firstPublished(releases map[string]threat.Release) (first time.Time) {
	for _, release := range releases {
		if first.IsZero() || !release.Published.IsZero() && release.Published.Before(first) {
			first = release.Published
		}
	}
	return first
}
