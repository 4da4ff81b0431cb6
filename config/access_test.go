package config

import (
	"path/filepath"
	"strings"
	"testing"
)

func parseSandboxed(dir, text string) (*Policy, error) {
	return Parse([]byte(text+"\nprocess {\nroot = \".\"\nbackend = \"linux_sandbox\"\n}\n"), filepath.Join(dir, FileName))
}

func TestAccessThatCannotHoldIsRefused(t *testing.T) {
	dir := t.TempDir()
	for text, want := range map[string]string{
		`sandbox { hosts = ["https://a.test/"] }`:                                              "no scheme",
		`sandbox { ports = [0] }`:                                                              "from 1 to 65535",
		`sandbox { ports = ["3000-3010"] }`:                                                    "one whole number",
		"sandbox {\nhosts = [\"a.test\"]\nnetwork = \"none\"\n}":                               "refuses all hosts",
		"sandbox {\ndeny_hosts = [\"a.test\"]\nnetwork = \"host\"\n}":                          "no host can be denied",
		"sandbox {\nhosts = [\"a.b.test:22\"]\ndeny_hosts = [\"*.b.test\"]\n}":                 "which wins",
		"executable \"a\" {\naccess { read = [\"../*.pem\"] }\n}":                              "plain paths",
		"sandbox { hide = [\"../x\"] }\nexecutable \"a\" {\naccess { read = [\"../x/y\"] }\n}": "no program gets past",
		`access { hosts = ["a.test"] }`:                                                        "executable or rule block",
	} {
		if _, err := parseSandboxed(dir, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestOfflineSurvivesEncodingAndLeavesTheDigest(t *testing.T) {
	dir := t.TempDir()
	open, openErr := parseSandboxed(dir, "")
	offline, offlineErr := parseSandboxed(dir, `sandbox { network = "none" }`)
	if openErr != nil || offlineErr != nil {
		t.Fatal(openErr, offlineErr)
	}
	var decoded Policy
	encoded, _ := offline.MarshalJSON()
	if err := decoded.UnmarshalJSON(encoded); err != nil || !decoded.Offline || open.Offline || open.Digest() != offline.Digest() {
		t.Errorf("%v; offline: %v when decoded, %v by default; digests %s and %s", err, decoded.Offline, open.Offline, open.Digest(), offline.Digest())
	}
}
