# toolhost's own policy: enough to build and test this repository.
# `toolhost init` writes one for your project; docs/policy.md has every setting.

process {
  root         = "."
  search_paths = host_path
}

limits {
  timeout = "10m"
}

executable "go" {
  decision = "ask"

  rule "version" {
    decision        = "allow"
    subcommands     = ["version"]
    operands        = "none"
    allow_untrusted = true
    match           = ["go version"]
  }

  # These run the project's code, so a model that asks for them needs approval.
  rule "build" {
    decision    = "allow"
    subcommands = ["build", "vet", "test"]
    flags       = ["-v", "-race", "-short", "-run VALUE", "-count VALUE"]
    operands    = "paths"
    match       = ["go test -race ./..."]
    not_match   = ["go test -exec x"]
  }
}

tools {
  allow = ["process.run"]
}

profile "default" {
  allow = ["process.run"]
}
