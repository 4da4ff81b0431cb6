# Terraform. Checking is free and has no credentials. What needs them asks, since it runs the project's code.
guidance = "terraform: Run it alone, with no pipe or redirect, or it has no login. Pass -input=false and -no-color. Save a plan with -out, and apply that file."
examples = ["terraform fmt -check -recursive", "terraform validate", "terraform plan -input=false -out=tfplan", "terraform apply tfplan"]

executable "terraform" {
  decision = "ask"
  flags    = ["-chdir=PATH"]

  rule "format" {
    decision        = "allow"
    allow_untrusted = true
    subcommands     = ["fmt"]
    operands        = "paths"
    flags           = ["-check", "-diff", "-recursive", "-no-color"]
    required_flags  = ["-check"]
    match           = ["terraform fmt -check -diff"]
    not_match       = ["terraform fmt", "terraform fmt -check=false"]
  }

  rule "about" {
    decision        = "allow"
    allow_untrusted = true
    subcommands     = ["version", "-version", "-help"]
    operands        = "none"
    flags           = ["-json"]
  }

  rule "infrastructure" {
    decision  = "ask"
    reason    = "This runs the project's providers and modules with your credentials."
    match     = ["terraform -chdir=infra plan"]
    not_match = ["terraform validate"]

    subcommands = [
      "init", "get", "plan", "apply", "destroy", "import", "refresh", "query", "test", "console", "show", "output",
      "state", "taint", "untaint", "force-unlock", "workspace",
    ]

    login {
      accounts  = ["terraform", "aws"]
      secrets   = ["TF_TOKEN_*", "TF_VAR_*", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"]
      servers   = ["registry.terraform.io", "releases.hashicorp.com"]
      variables = { TF_IN_AUTOMATION = "1", CHECKPOINT_DISABLE = "1" }
    }
  }
}

# These start the project's providers, which is harmless only in the sandbox.
hardened {
  executable "terraform" {
    rule "check" {
      decision        = "allow"
      allow_untrusted = true
      subcommands     = ["validate", "graph", "providers", "providers schema", "modules"]
      operands        = "none"
      flags           = ["-json", "-no-color"]
      match           = ["terraform validate -no-color"]
      not_match       = ["terraform providers mirror x"]
    }
  }
}
