# Git. Pushing asks. Without a sandbox, so does all but reading the repository.

hardened {
  guidance = "Git: run git push, pull, fetch or clone alone, as the whole call, or it has no login."
  examples = ["git commit -m MESSAGE", "git push"]

  executable "git" {
    decision        = "allow"
    allow_untrusted = true
    flags           = ["-C PATH", "-c VALUE", "--no-pager"]

    rule "push" {
      decision    = "ask"
      subcommands = ["push"]
      reason      = "Pushing publishes commits. Run git push alone, as the whole call."
      match       = ["git push", "git -C . push origin main"]
      not_match   = ["git commit -m push"]
    }
  }
}

baseline {
  examples = ["git status --short", "git log --oneline -5", "git diff", "git commit -m MESSAGE"]

  # These keep git from writing, or running a repository's programs, while it reads.
  environment {
    base = {
      GIT_OPTIONAL_LOCKS = "0"
      GIT_CONFIG_COUNT   = "2"
      GIT_CONFIG_KEY_0   = "core.fsmonitor"
      GIT_CONFIG_VALUE_0 = ""
      GIT_CONFIG_KEY_1   = "safe.bareRepository"
      GIT_CONFIG_VALUE_1 = "explicit"
    }
  }

  # Subcommands share a rule only if they share a parser: -n is a count to log and a switch to blame.
  executable "git" {
    decision = "ask"
    flags    = ["-C PATH", "--no-pager"]

    rule "history" {
      decision        = "allow"
      allow_untrusted = true
      subcommands     = ["log", "show", "diff", "stash list", "stash show"]
      operands        = "paths"
      match           = ["git log --oneline -n 5", "git stash show -p", "git log --decorate=short --after yesterday"]
      not_match       = ["git log --output=x"]

      flags = [
        "-s", "-p", "-w", "-n VALUE", "-NUMBER", "-U=VALUE", "-S VALUE", "-G VALUE", "--oneline", "--graph",
        "--decorate", "--all", "--follow", "--reverse", "--no-merges", "--merges", "--first-parent", "--stat",
        "--numstat", "--shortstat", "--summary", "--check", "--name-only", "--name-status", "--cached", "--staged",
        "--no-color", "--color=VALUE", "--no-patch", "--quiet", "--exit-code", "--word-diff", "--diff-filter=VALUE",
        "--unified=VALUE", "--format=VALUE", "--pretty=VALUE", "--date=VALUE", "--max-count VALUE", "--since VALUE",
        "--until VALUE", "--author VALUE", "--grep VALUE", "--after VALUE", "--before VALUE", "--abbrev-commit",
        "--color", "--decorate=VALUE", "--stat=VALUE", "--patch", "--no-ext-diff", "--left-right",
      ]
    }

    rule "status" {
      decision        = "allow"
      allow_untrusted = true
      subcommands     = ["status"]
      operands        = "paths"

      flags = [
        "-s", "-b", "-u", "-u=VALUE", "--short", "--branch", "--porcelain", "--porcelain=VALUE",
        "--untracked-files=VALUE", "--ignored",
      ]
    }

    rule "blame" {
      decision        = "allow"
      allow_untrusted = true
      subcommands     = ["blame"]
      operands        = "paths"
      flags           = ["-n", "-s", "-w", "-L VALUE", "--porcelain"]
    }

    rule "grep" {
      decision        = "allow"
      allow_untrusted = true
      subcommands     = ["grep"]
      operands        = "pattern_then_paths"

      flags = [
        "-n", "-i", "-l", "-c", "-v", "-w", "-o", "-q", "-F", "-H", "-P", "-e VALUE", "-A VALUE", "-B VALUE",
        "-C VALUE", "--ignore-case", "--line-number", "--color=VALUE", "--count", "--files-with-matches",
        "--fixed-strings", "-E", "-I",
      ]
    }

    rule "names" {
      decision        = "allow"
      allow_untrusted = true
      subcommands     = ["ls-files", "ls-tree", "merge-base", "rev-parse"]
      operands        = "paths"

      flags = [
        "-r", "--cached", "--others", "--modified", "--exclude-standard", "--name-only", "--is-ancestor", "--short",
        "--verify", "--abbrev-ref", "--show-toplevel", "--git-dir", "--is-inside-work-tree",
      ]
    }

    rule "summaries" {
      decision        = "allow"
      allow_untrusted = true
      subcommands     = ["rev-list", "describe", "remote get-url", "worktree list"]
      operands        = "paths"
      flags           = ["--all", "--count", "--left-right", "--no-merges", "--tags", "--always"]
    }

    rule "authors" {
      decision        = "allow"
      allow_untrusted = true
      subcommands     = ["shortlog"]
      operands        = "paths"
      flags           = ["-s", "-n", "-e", "--all", "--no-merges"]
    }

    rule "list" {
      decision        = "allow"
      allow_untrusted = true
      subcommands     = ["branch", "tag", "remote", "--version"]
      operands        = "none"
      flags           = ["-a", "-r", "-v", "--list", "--show-current", "--sort=VALUE"]
    }

    rule "search names" {
      decision        = "allow"
      allow_untrusted = true
      subcommands     = ["branch", "tag"]
      operands        = "any"
      required_flags  = ["--list|--merged|--no-merged|--contains"]
      match           = ["git tag --list 'v1.*'", "git branch --merged", "git branch -r --contains HEAD"]
      not_match       = ["git tag v1"]
      flags           = ["-a", "-r", "--list", "--merged", "--no-merged", "--contains", "--sort=VALUE"]
    }

    # To branch, -l meant something else before git 2.20.
    rule "search tags" {
      decision        = "allow"
      allow_untrusted = true
      subcommands     = ["tag"]
      operands        = "any"
      required_flags  = ["-l"]
      match           = ["git tag -l", "git tag -l 'v1.*'"]
      flags           = ["-l", "--sort=VALUE"]
    }

    # Other settings can hold a password. A second operand would be stored.
    rule "settings" {
      decision         = "allow"
      allow_untrusted  = true
      subcommands      = ["config"]
      flags            = ["--get", "--global", "--local"]
      operand_patterns = ["user.name", "user.email", "init.defaultBranch", "core.autocrlf", "pull.rebase"]
      max_operands     = 1
      match            = ["git config --get user.name"]
      not_match        = ["git config user.name user.name", "git config --list", "git config http.extraHeader"]
    }

    rule "reflog" {
      decision        = "allow"
      allow_untrusted = true
      subcommands     = ["reflog"]
      operands        = "none"
      not_match       = ["git reflog expire"]
      flags           = ["-NUMBER"]
    }
  }
}
