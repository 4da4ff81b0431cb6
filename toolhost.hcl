# toolhost's own policy: enough to build this repository in the sandbox.
# `toolhost init` writes one for your project; docs/policy.md has every setting.

process {
  root                 = "."
  search_paths         = host_path
  backend              = "linux_sandbox"
  required_confinement = "hardened" # without it, nothing runs
}

use "git" {}
use "unix" {}
use "go" {}

# After `toolhost trust --baseline`, go asks for all but this.
baseline {
  executable "go" {
    decision = "ask"

    rule "version" {
      decision    = "allow"
      subcommands = ["version"]
      operands    = "none"
      match       = ["go version"]
    }
  }
}

limits { timeout = "10m" }

tools { allow = ["process.run"] }
profile "default" { allow = ["process.run"] }
