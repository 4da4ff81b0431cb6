# Every setting, each away from its default.
state_dir  = "state"
state_mode = "shared"

process {
  root                 = "work"
  default_workdir      = "sub"
  search_paths         = ["bin"]
  backend              = "mine"
  required_confinement = "hardened"
  use_process_tree     = false
}

toolrunner { hardening_profile = "hardened" }

environment {
  base      = { CI = true, LEFT_OUT = null }
  inherit   = true
  overrides = ["CI"]
  secrets   = ["KEY"]
}

limits {
  timeout             = "1m 30s"
  stdin_bytes         = 1
  stdout_bytes        = 2 * 1024
  stderr_bytes        = "3 MB"
  argument_count      = 4
  argument_bytes      = "5KiB"
  environment_count   = "6"
  environment_bytes   = "7"
  model_output_bytes  = "1.5 kib"
  stored_output_bytes = "9MiB"
  retention_bytes     = "10GiB"
  concurrency         = 11
  job_timeout         = "12h"
  job_count           = 13
}

executable "vcs" {
  path            = "${config_dir}/bin/git"
  decision        = "ask"
  allow_untrusted = true
  sha256          = "ABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABAB"
  flags           = ["-C PATH"]

  rule "read" {
    decision        = "allow"
    subcommands     = ["log"]
    flags           = ["-n VALUE"]
    operands        = "paths"
    max_operands    = 1
    allow_untrusted = true
    reason          = "Looking is fine."
    match           = ["vcs log -n 5 ../file"]
    not_match       = ["vcs log ../../file"]
  }
}

shell {
  allow           = true
  expose_tool     = true
  executable      = "bin/bash"
  approval        = "rules"
  allow_untrusted = true
}

tools {
  default_mode = "allow"
  bundles      = ["web"]
  tier         = "advanced"
  allow        = ["process.run"]
  deny         = ["mail.*"]
}

profile "ci" {
  allow = ["*"]
  deny  = ["process.shell"]
}

approval {
  untrusted_shell_requires_approval = false
  timeout                           = "1m"
}

redaction {
  patterns = { ticket = "T-\\d{6}" }
}

sandbox {
  read         = ["r"]
  write        = ["w"]
  protect      = ["w/p"]
  hide         = ["h"]
  network      = "host"
  processes    = 21
  memory_bytes = "22GiB"
  cpu_time     = "23m"
  file_bytes   = 24
  open_files   = 25
}

backend "mine" {
  path   = "plugin"
  args   = ["-v"]
  sha256 = "abababababababababababababababababababababababababababababababab"
  config = { size = 2 }
}
