package registries

import (
	"encoding/xml"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
)

// mavenSettings has the parts of Maven's settings that are kept.
type mavenSettings struct {
	XMLName        xml.Name       `xml:"settings"`
	Mirrors        []mavenMirror  `xml:"mirrors>mirror"`
	Profiles       []mavenProfile `xml:"profiles>profile"`
	ActiveProfiles []string       `xml:"activeProfiles>activeProfile"`
}

type mavenMirror struct {
	ID       string `xml:"id,omitempty"`
	MirrorOf string `xml:"mirrorOf"`
	URL      string `xml:"url"`
	Blocked  string `xml:"blocked,omitempty"`
}

type mavenProfile struct {
	ID                 string            `xml:"id,omitempty"`
	Activation         *verbatim         `xml:"activation"`
	Repositories       []mavenRepository `xml:"repositories>repository"`
	PluginRepositories []mavenRepository `xml:"pluginRepositories>pluginRepository"`
}

type mavenRepository struct {
	ID        string    `xml:"id"`
	URL       string    `xml:"url"`
	Releases  *verbatim `xml:"releases"`
	Snapshots *verbatim `xml:"snapshots"`
}

type verbatim struct {
	XML string `xml:",innerxml"`
}

// MavenFile returns the user's settings.xml.
func (u User) MavenFile() string { return filepath.Join(u.Home, ".m2", "settings.xml") }

// Maven returns the settings of Maven.
func (u User) Maven() (s Settings) {
	const central = "https://repo.maven.apache.org/maven2"
	text := u.text(u.MavenFile())
	if text == "" {
		return Settings{Addresses: []string{central}}
	}
	var settings mavenSettings
	decoder := xml.NewDecoder(strings.NewReader(strings.ToValidUTF8(text, "?")))
	// What is kept is ASCII, whichever 8-bit encoding the file declares.
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	if err := decoder.Decode(&settings); err != nil {
		// Maven fails, as it does outside, and quotes the text.
		return Settings{File: fmt.Appendf(nil, "toolhost cannot read %q\n", u.MavenFile())}
	}
	keep := func(address *string) {
		*address = withoutLogin(strings.TrimSpace(*address))
		s.Addresses = append(s.Addresses, *address)
	}
	for i := range settings.Mirrors {
		if strings.TrimSpace(settings.Mirrors[i].Blocked) != "true" {
			keep(&settings.Mirrors[i].URL)
		}
	}
	for _, profile := range settings.Profiles {
		for _, repositories := range [][]mavenRepository{profile.Repositories, profile.PluginRepositories} {
			for i := range repositories {
				keep(&repositories[i].URL)
			}
		}
	}
	if !slices.ContainsFunc(settings.Mirrors, mavenMirror.replacesCentral) {
		s.Addresses = append(s.Addresses, central)
	}
	s.File, _ = xml.MarshalIndent(settings, "", "  ") // No field has a type that can fail.
	return s
}

func (m mavenMirror) replacesCentral() bool {
	names := strings.Fields(strings.ReplaceAll(m.MirrorOf, ",", " "))
	matches := func(name string) bool { return name == "*" || name == "external:*" || name == "central" }
	return slices.ContainsFunc(names, matches) && !slices.Contains(names, "!central")
}
