# GitHub's gh, with the user's login. Reading is free.
guidance = "gh: Run it alone, with no pipe or redirect, or it has no login. Give every value as a flag. Name things by number and -R, not by URL, and filter with --json and --jq."
examples = ["gh pr view 12 --comments", "gh run view 34 --log-failed", "gh api -X GET repos/OWNER/NAME/issues", "gh pr create --title T --body B", "gh pr merge 12"]

executable "gh" {
  decision = "ask"
  flags    = ["-R VALUE", "--repo VALUE"]

  login {
    accounts  = ["gh"]
    secrets   = ["GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"]
    variables = { GH_PROMPT_DISABLED = "1", GH_NO_UPDATE_NOTIFIER = "1" }
  }

  rule "list" {
    decision        = "allow"
    allow_untrusted = true
    match           = ["gh pr list --state open -L 5"]
    not_match       = ["gh pr list --web"]

    subcommands = [
      "pr list", "issue list", "label list", "release list", "repo list", "workflow list", "search issues", "search prs",
      "search repos", "search code", "search commits",
    ]

    flags = [
      "-R VALUE", "--repo VALUE", "--json VALUE", "-q VALUE", "--jq VALUE", "-t VALUE", "--template VALUE", "--help",
      "-L VALUE", "--limit VALUE", "-s VALUE", "--state VALUE", "-l VALUE", "--label VALUE", "-A VALUE", "--author VALUE",
      "--assignee VALUE", "-B VALUE", "--base VALUE", "-H VALUE", "--head VALUE", "-S VALUE", "--search VALUE",
      "--milestone VALUE", "--owner VALUE", "--language VALUE", "--sort VALUE", "--order VALUE", "--draft", "--all",
    ]
  }

  rule "view" {
    decision        = "allow"
    allow_untrusted = true
    match           = ["gh pr diff 12 -R acme/web"]
    not_match       = ["gh pr view 12 -w", "gh pr checkout 12"]

    subcommands = [
      "pr view", "pr diff", "pr checks", "pr status", "issue view", "issue status", "release view", "repo view",
      "workflow view", "run view", "run watch",
    ]

    flags = [
      "-R VALUE", "--repo VALUE", "--json VALUE", "-q VALUE", "--jq VALUE", "-t VALUE", "--template VALUE", "--help", "-c",
      "--comments", "--name-only", "--patch", "--color VALUE", "--required", "--watch", "--fail-fast", "--interval VALUE",
      "--branch VALUE", "--ref VALUE", "--yaml", "-j VALUE", "--job VALUE", "--attempt VALUE", "--log", "--log-failed",
      "--exit-status", "--compact", "-v", "--verbose",
    ]
  }

  # Here -c and -w take values.
  rule "runs" {
    decision        = "allow"
    allow_untrusted = true
    subcommands     = ["run list"]
    operands        = "none"

    flags = [
      "-R VALUE", "--repo VALUE", "--json VALUE", "-q VALUE", "--jq VALUE", "-t VALUE", "--template VALUE", "--help",
      "-L VALUE", "--limit VALUE", "-b VALUE", "--branch VALUE", "-c VALUE", "--commit VALUE", "-e VALUE", "--event VALUE",
      "-s VALUE", "--status VALUE", "-u VALUE", "--user VALUE", "-w VALUE", "--workflow VALUE", "--created VALUE",
    ]
  }

  # With a field and no method, gh api posts.
  rule "get" {
    decision        = "allow"
    allow_untrusted = true
    subcommands     = ["api"]
    flag_values     = { "-X|--method" = ["GET"] }
    match           = ["gh api user", "gh api -X GET user"]

    flags = [
      "-X VALUE", "--method VALUE", "-q VALUE", "--jq VALUE", "--paginate", "--slurp", "-i", "--include",
    ]

    not_match = [
      "gh api -X DELETE repos/acme/web", "gh api repos/acme/web/issues -f title=x", "gh api user --verbose",
    ]
  }

  rule "query" {
    decision        = "allow"
    allow_untrusted = true
    subcommands     = ["api"]
    required_flags  = ["-X|--method"]
    flag_values     = { "-X|--method" = ["GET"] }
    match           = ["gh api -X GET search/issues -f q=bug"]
    not_match       = ["gh api graphql -f query=x", "gh api -X GET user -F x=@file"]

    flags = [
      "-X VALUE", "--method VALUE", "-f VALUE", "--raw-field VALUE", "-q VALUE", "--jq VALUE", "--paginate", "--slurp",
    ]
  }

  rule "about" {
    decision        = "allow"
    allow_untrusted = true
    subcommands     = ["auth status", "version", "--version", "--help"]
    operands        = "none"
    not_match       = ["gh auth status --show-token", "gh auth token"]
  }

  rule "variables" {
    decision    = "ask"
    flags       = ["-q VALUE", "--jq VALUE"]
    flag_values = { "-q|--jq" = ["*env*"] }
    reason      = "A jq expression can print the token from the environment."
    match       = ["gh api user --jq '$ENV.GH_TOKEN'"]
    not_match   = ["gh api user --jq .login"]
  }

  rule "other server" {
    decision    = "ask"
    flags       = ["-R VALUE", "--repo VALUE"]
    flag_values = { "-R|--repo" = ["*/*/*", "*:*"] }
    reason      = "This names a server."
    match       = ["gh pr list -R example.com/acme/web"]
    not_match   = ["gh pr list -R acme/web"]
  }

  rule "address" {
    decision         = "ask"
    subcommands      = ["api", "pr", "issue", "repo"]
    operand_patterns = ["*://*", "*@*:*"]
    reason           = "This names a server. Use a number and -R OWNER/NAME."
    match            = ["gh api https://example.com/x"]
  }

  rule "repository elsewhere" {
    decision         = "ask"
    subcommands      = ["repo view"]
    operand_patterns = ["*/*/*"]
    reason           = "This names a server."
    match            = ["gh repo view example.com/acme/web"]
    not_match        = ["gh repo view acme/web"]
  }
}
