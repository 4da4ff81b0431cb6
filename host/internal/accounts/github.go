package accounts

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/internal/lazy"
)

const publicGitHub = "github.com"

// findGitHub takes the server from the user's environment alone. A project's remote
// could name any server, and gh would send a token there.
func findGitHub(ctx context.Context, user User, call Call) (account, error) {
	host := cmp.Or(os.Getenv("GH_HOST"), publicGitHub)
	hosts, variable := []string{hostOf("https://" + host), hostOf("https://api." + host)}, "GH_ENTERPRISE_TOKEN"
	if host == publicGitHub || strings.HasSuffix(host, ".ghe.com") {
		variable = "GH_TOKEN"
	}
	// gh reads its files only if it has no token in GH_… or GITHUB_….
	if os.Getenv(variable)+os.Getenv("GITHUB"+strings.TrimPrefix(variable, "GH")) == "" {
		if err := user.checkShown(user.stores("gh")...); err != nil {
			return account{}, err
		}
	}
	if host == publicGitHub {
		// Logs, artifacts and releases are fetched from these.
		hosts = append(hosts, "uploads.github.com", "*.githubusercontent.com", "*.blob.core.windows.net")
	}
	repository := cmp.Or(os.Getenv("GH_REPO"), baseRepository(ctx, user, call.Dir, host))
	shown := host + " with your login"
	if target := cmp.Or(option(call.Arguments, "--repo", "-R"), repository); target != "" {
		shown += ", in the repository " + target + " unless an operand names another"
	}
	return account{shown, hosts, func(ctx context.Context, loan *Loan) error {
		loan.unset("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
		// What was shown holds, whatever becomes of the remotes meanwhile.
		loan.variables["GH_HOST"], loan.variables["GH_REPO"] = host, repository
		token, err := user.run(ctx, []string{"GH_NO_UPDATE_NOTIFIER=1", "GH_TELEMETRY=false"}, "gh", "auth", "token", "--hostname", host)
		loan.secret(variable, strings.TrimSpace(string(token)))
		return err
	}}, nil
}

// remoteAddress takes the host, owner and name from a remote's address.
var remoteAddress = lazy.Regexp(`^(?:\w+://)?(?:[^@/]*@)?([^/:]+)(?::\d+/|[:/])([\w.-]+/[\w.-]+?)(?:\.git)?/?$`)

// baseRepository returns the OWNER/NAME on a host that gh would take from a checkout's remotes, or "".
func baseRepository(ctx context.Context, user User, dir, host string) string {
	listing, _ := user.run(ctx, nil, "git", "-C", dir, "config", "--local", "--get-regexp", `^remote\..*\.(url|gh-resolved)$`)
	hostName, _, _ := strings.Cut(host, ":")
	repositories, order := map[string]string{}, []string{"upstream", "github", "origin"}
	for line := range strings.Lines(string(listing)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		remote, isDefault := strings.CutSuffix(strings.TrimPrefix(key, "remote."), ".gh-resolved")
		remote = strings.TrimSuffix(remote, ".url")
		parts := remoteAddress().FindStringSubmatch(value)
		switch {
		case isDefault && value != "base":
			return value
		case isDefault:
			order = slices.Insert(order, 0, remote)
		case parts != nil && strings.EqualFold(parts[1], hostName):
			repositories[remote], order = parts[2], append(order, remote)
		}
	}
	for _, remote := range order {
		if repositories[remote] != "" {
			return repositories[remote]
		}
	}
	return ""
}
