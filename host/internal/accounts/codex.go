package accounts

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
)

// codexSettings keep Codex from hosts that it is not given.
const codexSettings = `check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
`

// findCodex gives Codex the usual variables of OpenAI's clients in the forms that it reads:
// the key as CODEX_API_KEY, and the address as a setting.
func findCodex(_ context.Context, _ User, call Call) (account, error) {
	address := os.Getenv("OPENAI_BASE_URL")
	// The settings are a file, which may hold no secret.
	if parsed, err := url.Parse(address); err != nil || parsed.User != nil {
		return account{}, errors.New("OPENAI_BASE_URL is no URL, or has a login in it")
	}
	return account{fetch: func(_ context.Context, loan *Loan) error {
		loan.secret("CODEX_API_KEY", cmp.Or(os.Getenv("CODEX_API_KEY"), os.Getenv("OPENAI_API_KEY")))
		settings := []byte(codexSettings)
		if address != "" {
			quoted, _ := json.Marshal(address) // TOML reads JSON's strings.
			settings = fmt.Appendf(settings, "openai_base_url = %s\n", quoted)
		}
		loan.files[call.Home+"/.codex/config.toml"] = settings
		// Codex sets up no helpers, such as apply_patch, in a home that is the temporary folder.
		loan.variables["CODEX_HOME"], loan.variables["TMPDIR"] = call.Home+"/.codex", "/dev/shm"
		return nil
	}}, nil
}
