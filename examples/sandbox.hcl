# Enough to build this repository in the sandbox. `make try` uses it.

process {
  root                 = ".."
  search_paths         = host_path
  backend              = "linux_sandbox"
  required_confinement = "hardened" # without it, nothing runs
}

use "git" {}
use "unix" {}
use "go" {}

limits { timeout = "10m" }

tools { allow = ["process.run"] }
profile "default" { allow = ["process.run"] }
