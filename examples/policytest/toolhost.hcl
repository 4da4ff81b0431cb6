# The policy that the scripts in tests/ hold to its promises.

process {
  root         = "."
  search_paths = host_path
}

environment {
  secrets = ["DEPLOY_TOKEN"]
}

executable "cat" {
  decision = "deny"

  rule "project-files" {
    decision        = "allow"
    operands        = "paths"
    allow_untrusted = true
  }
}

executable "rm" {
  decision = "ask"

  rule "recursive" {
    decision = "deny"
    flags    = ["-r", "-R", "--recursive"]
    reason   = "Name each file."
  }
}

executable "printenv" {}

tools { allow = ["process.run"] }
profile "default" { allow = ["process.run"] }
profile "reviewer" { allow = [] }
