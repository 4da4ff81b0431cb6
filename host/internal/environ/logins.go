package environ

// Some variables both hold a secret and choose an account. Programs do not get
// them, and would fall back on a stored account without a word. This file makes
// them fail instead.

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/governance"
)

// login is one such way to choose an account. Its fields are lists, parted by spaces.
type login struct {
	// variable chooses the account, together with companions.
	variable, companions string
	// instead are the variables by which a policy or a request can choose another.
	instead string
	// stored are the files below the home that have the fallback. With none, it could be anywhere.
	stored string
	// programs cannot say why their login failed, so they are refused with the cause.
	programs string
}

var logins = []login{
	{variable: "AWS_ACCESS_KEY_ID", companions: "AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN", instead: "AWS_PROFILE", programs: "aws"},
	{variable: "CLOUDSDK_AUTH_ACCESS_TOKEN", instead: "CLOUDSDK_CORE_ACCOUNT CLOUDSDK_ACTIVE_CONFIG_NAME", programs: "gcloud gsutil bq"},
	{variable: "GOOGLE_CREDENTIALS", instead: "GOOGLE_APPLICATION_CREDENTIALS"},
	{variable: "GOOGLE_OAUTH_ACCESS_TOKEN", instead: "GOOGLE_APPLICATION_CREDENTIALS"},
	{variable: "ARM_CLIENT_SECRET", stored: ".azure"},
	{variable: "AZURE_CLIENT_SECRET", stored: ".azure"},
	{variable: "AZURE_STORAGE_CONNECTION_STRING", stored: ".azure"},
	{variable: "GH_TOKEN", instead: "GITHUB_TOKEN GH_CONFIG_DIR", stored: ".config/gh/hosts.yml", programs: "gh"},
	{variable: "GITHUB_TOKEN", instead: "GH_TOKEN GH_CONFIG_DIR", stored: ".config/gh/hosts.yml", programs: "gh"},
	{variable: "GITLAB_TOKEN", stored: ".config/glab-cli", programs: "glab"},
	{variable: "HF_TOKEN", stored: ".cache/huggingface/token", programs: "hf huggingface-cli"},
	{variable: "VAULT_TOKEN", stored: ".vault-token .vault", programs: "vault"},
	{variable: "DIGITALOCEAN_ACCESS_TOKEN", programs: "doctl"},
	{variable: "HCLOUD_TOKEN", instead: "HCLOUD_CONTEXT", programs: "hcloud"},
	{variable: "CLOUDFLARE_API_TOKEN", programs: "wrangler"},
	{variable: "FLY_API_TOKEN", stored: ".fly", programs: "fly flyctl"},
	{variable: "HEROKU_API_KEY", stored: ".netrc _netrc", programs: "heroku"},
	{variable: "NETLIFY_AUTH_TOKEN", programs: "netlify"},
	{variable: "PULUMI_ACCESS_TOKEN", stored: ".pulumi/credentials.json", programs: "pulumi"},
	{variable: "DATABRICKS_TOKEN", instead: "DATABRICKS_CONFIG_PROFILE", stored: ".databrickscfg", programs: "databricks"},
	{variable: "CARGO_REGISTRY_TOKEN", stored: ".cargo/credentials.toml .cargo/credentials"},
	{variable: "TWINE_PASSWORD", stored: ".pypirc"},
}

// lacks returns the variables of a login that toolhost has and programs do not
// get, if programs could then use another account unnoticed.
func (e *Environment) lacks(l login, call Call) (keys []string) {
	if !e.reachesOut(call) || e.inherit || e.own.get(l.variable) == "" {
		return nil
	}
	given := func(key string) bool {
		_, inPolicy := e.over[key]
		_, inRequest := call.Overrides[key]
		isLent := slices.ContainsFunc(call.Lent.Secrets, func(pattern string) bool { return governance.MatchID(pattern, key) })
		return inPolicy || inRequest || isLent
	}
	if !e.local && slices.Contains(call.Lent.Accounts, l.programs) {
		return nil
	}
	if given(l.variable) && e.over.get(l.variable) != e.own.get(l.variable) {
		return nil // It was given an account of its own.
	}
	if slices.ContainsFunc(strings.Fields(l.instead), given) || !e.hasFallback(l) {
		return nil
	}
	for key := range strings.FieldsSeq(l.variable + " " + l.companions) {
		if e.own.get(key) != "" && !given(key) {
			keys = append(keys, key)
		}
	}
	return keys
}

func (e *Environment) hasFallback(l login) bool {
	for name := range strings.FieldsSeq(l.stored) {
		path := filepath.Join(e.under.get("HOME"), name)
		below, inConfig := strings.CutPrefix(name, ".config/")
		if dir := e.own.get("XDG_CONFIG_HOME"); inConfig && dir != "" {
			path = filepath.Join(dir, below)
		}
		if exists(path) {
			return true
		}
	}
	return l.stored == ""
}

// blockLogins gives each missing variable a value that no server accepts.
func (e *Environment) blockLogins(all variables, call Call) {
	for _, l := range logins {
		for _, key := range e.lacks(l, call) {
			all.set(key, withheld)
		}
	}
}

// CheckLogin returns an error if the program in file would lack the login that it
// has outside toolhost.
func (e *Environment) CheckLogin(file string, call Call) error {
	name := strings.TrimSuffix(filepath.Base(file), filepath.Ext(file))
	for _, l := range logins {
		keys := e.lacks(l, call)
		if len(keys) > 0 && slices.Contains(strings.Fields(l.programs), name) {
			return fmt.Errorf("%s would not use the account that it does outside toolhost, since programs do not get %s. "+
				"List that in environment.secrets, or unset it where toolhost starts", name, strings.Join(keys, ", "))
		}
	}
	return nil
}
