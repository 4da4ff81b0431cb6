package registries

import (
	"cmp"
	"fmt"
	"path/filepath"

	"github.com/pelletier/go-toml/v2"
)

// cargoConfig has the parts of Cargo's configuration that are kept.
type cargoConfig struct {
	Source     map[string]cargoSource   `toml:"source,omitempty"`
	Registries map[string]cargoRegistry `toml:"registries,omitempty"`
	Registry   struct {
		Default string `toml:"default,omitempty"`
	} `toml:"registry,omitempty"`
	HTTP struct {
		CAInfo string `toml:"cainfo,omitempty"`
	} `toml:"http,omitempty"`
}

type cargoSource struct {
	ReplaceWith   string `toml:"replace-with,omitempty"`
	Registry      string `toml:"registry,omitempty"`
	Directory     string `toml:"directory,omitempty"`
	LocalRegistry string `toml:"local-registry,omitempty"`
	Git           string `toml:"git,omitempty"`
	Branch        string `toml:"branch,omitempty"`
	Tag           string `toml:"tag,omitempty"`
	Rev           string `toml:"rev,omitempty"`
}

type cargoRegistry struct {
	Index    string `toml:"index,omitempty"`
	Protocol string `toml:"protocol,omitempty"`
}

// CargoHome returns the folder of the user's settings and caches.
func (u User) CargoHome() string {
	return cmp.Or(u.Getenv("CARGO_HOME"), filepath.Join(u.Home, ".cargo"))
}

// CargoFiles returns the files that Cargo looks for. It takes the first.
func (u User) CargoFiles() []string {
	return []string{filepath.Join(u.CargoHome(), "config"), filepath.Join(u.CargoHome(), "config.toml")}
}

// Cargo returns the settings of Cargo.
func (u User) Cargo() (s Settings) {
	files := u.CargoFiles()
	var config cargoConfig
	if err := toml.Unmarshal([]byte(cmp.Or(u.text(files[0]), u.text(files[1]))), &config); err != nil {
		// Cargo fails, as it does outside, and quotes the line.
		return Settings{File: fmt.Appendf(nil, "toolhost cannot read your Cargo settings in %q\n", u.CargoHome())}
	}
	// A relative path starts at the folder above the file's.
	absolute := func(path string) string {
		if path == "" || filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(filepath.Dir(u.CargoHome()), path)
	}
	for name, source := range config.Source {
		source.Registry, source.Git = withoutLogin(source.Registry), withoutLogin(source.Git)
		source.Directory, source.LocalRegistry = absolute(source.Directory), absolute(source.LocalRegistry)
		config.Source[name] = source
		s.Addresses = append(s.Addresses, source.Registry)
	}
	for name, registry := range config.Registries {
		registry.Index = withoutLogin(registry.Index)
		config.Registries[name] = registry
		s.Addresses = append(s.Addresses, registry.Index)
	}
	if config.Source["crates-io"].ReplaceWith == "" {
		s.Addresses = append(s.Addresses, "https://index.crates.io")
	}
	config.HTTP.CAInfo = u.certificate(absolute(config.HTTP.CAInfo))
	s.File, _ = toml.Marshal(config) // No field has a type that can fail.
	return s
}
