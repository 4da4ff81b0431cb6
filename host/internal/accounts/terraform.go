package accounts

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/internal/lazy"
)

var workspaceName = lazy.Regexp(`^[\w.~-]{1,90}$`)

// findTerraform has the workspace, and the tokens that `terraform login` has stored.
func findTerraform(_ context.Context, user User, call Call) (account, error) {
	dir := option(call.Arguments, "-chdir")
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(call.Dir, dir)
	}
	var stored struct {
		Credentials map[string]struct{ Token string }
	}
	tokensFile := filepath.Join(user.Home, ".terraform.d", "credentials.tfrc.json")
	hidden := user.checkShown(tokensFile)
	if hidden == nil && user.IsSafe(tokensFile) {
		text, _ := os.ReadFile(tokensFile)
		_ = json.Unmarshal(text, &stored) // terraform reports what is wrong with it.
	}
	hosts := slices.Sorted(maps.Keys(stored.Credentials))
	found := account{shown: describeWorkspace(dir) + " of " + dir}
	if len(hosts) > 0 {
		found.shown += ", with your login for " + strings.Join(hosts, ", ")
	}
	for _, host := range hosts {
		found.hosts = append(found.hosts, hostOf("https://"+host))
	}
	found.fetch = func(_ context.Context, loan *Loan) error {
		for _, host := range hosts {
			variable := "TF_TOKEN_" + strings.NewReplacer(".", "_", "-", "__").Replace(host)
			loan.secret(variable, cmp.Or(os.Getenv(variable), stored.Credentials[host].Token))
		}
		return nil
	}
	return found, hidden
}

// describeWorkspace names the workspace that Terraform would take in dir.
func describeWorkspace(dir string) string {
	name, data := os.Getenv("TF_WORKSPACE"), cmp.Or(os.Getenv("TF_DATA_DIR"), ".terraform")
	if !filepath.IsAbs(data) {
		data = filepath.Join(dir, data)
	}
	file := filepath.Join(data, "environment")
	_, missing := os.Lstat(file)
	switch {
	case name != "":
	case missing != nil:
		name = "default"
	case isSmallFile(file):
		text, _ := os.ReadFile(file)
		name = cmp.Or(strings.TrimSpace(string(text)), "default")
	}
	if !workspaceName().MatchString(name) {
		return "an unknown Terraform workspace"
	}
	return "the Terraform workspace " + name
}

func isSmallFile(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular() && info.Size() < 1<<10
}
