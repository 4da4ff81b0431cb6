package registries

import (
	"crypto/rand"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func userWith(file, content string) User {
	return User{
		Home: "/home", Getenv: func(string) string { return "" }, Certificate: func(path string) string { return "/copy" + filepath.ToSlash(path) },
		Read: func(path string) []byte {
			if filepath.ToSlash(path) != file {
				return nil
			}
			return []byte(content)
		},
	}
}

func TestSettingsKeepRegistriesAndNoCredentials(t *testing.T) {
	secret := rand.Text()
	for _, c := range []struct {
		read                        func(User) Settings
		file, content               string
		hosts, defaultHosts, inFile string
	}{
		{
			User.Npm, "/home/.npmrc",
			"registry = https://me:SECRET@npm.example/ ; ours\n@a:registry=\"http://localhost:4873\"\n//npm.example/:_authToken=SECRET\ncafile=~/ca.pem\n",
			"localhost:4873 npm.example", "registry.npmjs.org", `cafile="/copy/home/ca.pem"`,
		},
		{
			User.Pip, "/home/.config/pip/pip.conf",
			"[global]\nindex_url: https://me:a/SECRET@pip.example/simple\nproxy = http://me:SECRET@proxy\nextra-index-url =\n  https://a.example\n  https://SECRET@b.example\ncert=/ca.pem\n",
			"a.example b.example pip.example", "files.pythonhosted.org pypi.org", "cert = /copy/ca.pem",
		},
		{
			User.Cargo, "/home/.cargo/config.toml",
			"source.crates-io.replace-with = 'ours'\n[registries]\nours = { index = 'sparse+https://crates.example/', token = 'SECRET' }\n[http]\ncainfo = 'ca.pem'\n",
			"crates.example", "index.crates.io static.crates.io", "cainfo = '/copy/home/ca.pem'",
		},
		{
			User.Maven, "/home/.m2/settings.xml",
			`<?xml version="1.0" encoding="ISO-8859-1"?><settings xmlns="http://maven.apache.org/SETTINGS/1.0.0"><servers><server><password>SECRET</password></server></servers>` +
				"\n<mirrors><mirror><id>ours</id><mirrorOf>*</mirrorOf><url>\nhttps://me:SECRET@maven.example/</url></mirror></mirrors></settings>",
			"maven.example", "repo.maven.apache.org", "<url>https://maven.example/</url>",
		},
		{User.Go, "/home/.config/go/env", "GOPROXY=https://go.example:8443|direct\nGOSUMDB=off\n", "go.example:8443", "proxy.golang.org sum.golang.org", ""},
	} {
		content := strings.ReplaceAll(c.content, "SECRET", secret)
		for _, saved := range []string{content, "\ufeff" + strings.ReplaceAll(content, "\n", "\r\n")} {
			got := c.read(userWith(c.file, saved))
			if !slices.Equal(got.Hosts(), strings.Fields(c.hosts)) || strings.Contains(string(got.File), secret) || !strings.Contains(string(got.File), c.inFile) {
				t.Errorf("%s: hosts %q, and the file:\n%s", c.file, got.Hosts(), got.File)
			}
		}
		if got := c.read(userWith("", "")); !slices.Equal(got.Hosts(), strings.Fields(c.defaultHosts)) || len(got.File) > 0 {
			t.Errorf("without %s: hosts %q, and the file %q", c.file, got.Hosts(), got.File)
		}
	}
}

func FuzzIni(f *testing.F) {
	f.Add("[global]\nindex-url =\n https://a:b@c/\nregistry=https://a@b/ ;c")
	f.Fuzz(func(t *testing.T, content string) {
		for _, host := range slices.Concat(userWith("/home/.npmrc", content).Npm().Hosts(), userWith("/etc/pip.conf", content).Pip().Hosts()) {
			if strings.ContainsAny(host, "@/ \"") {
				t.Fatalf("%q is no host", host)
			}
		}
	})
}
