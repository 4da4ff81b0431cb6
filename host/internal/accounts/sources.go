package accounts

// This file says which of the user's files a login may come from.

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// withheld says why a login is not lent, although the user may have one.
type withheld string

func (w withheld) Error() string { return string(w) }

// checkSettings fails for a file of settings that is hidden, or that a sandboxed program
// could have written. Such a file can name a program to run, or a file to send.
func (u User) checkSettings(files ...string) error {
	if err := u.checkShown(files...); err != nil {
		return err
	}
	for _, file := range files {
		at := file
		for _, err := os.Lstat(at); err != nil && filepath.Dir(at) != at; _, err = os.Lstat(at) {
			at = filepath.Dir(at)
		}
		if !u.IsSafe(at) {
			return withheld(fmt.Sprintf("its settings, %s, lie where programs can change them", file))
		}
	}
	return nil
}

// checkShown fails for a path that the machine's ceiling hides, whether or not it exists.
func (u User) checkShown(paths ...string) error {
	at := slices.IndexFunc(paths, func(path string) bool { return u.Hides != nil && filepath.IsAbs(path) && u.Hides(path) })
	if at < 0 {
		return nil
	}
	return withheld(fmt.Sprintf("it would come from %s, which the machine's policy hides", paths[at]))
}

// stores returns where a well-known program keeps the logins that it gives out.
func (u User) stores(program string) []string {
	home := func(path string) string { return filepath.Join(u.Home, path) }
	switch filepath.Base(program) {
	case "aws", "aws-iam-authenticator":
		config, keys := u.awsFiles()
		return []string{keys, config, home(".aws/sso/cache"), home(".aws/cli/cache"), home(".aws/login/cache")}
	case "gh":
		usual := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), home(".config")), "gh")
		return []string{filepath.Join(cmp.Or(os.Getenv("GH_CONFIG_DIR"), usual), "hosts.yml")}
	case "gcloud", "gke-gcloud-auth-plugin":
		return []string{filepath.Join(cmp.Or(os.Getenv("CLOUDSDK_CONFIG"), home(".config/gcloud")), "credentials.db")}
	case "az", "kubelogin":
		return []string{filepath.Join(cmp.Or(os.Getenv("AZURE_CONFIG_DIR"), home(".azure")), "msal_token_cache.json")}
	}
	return nil
}
