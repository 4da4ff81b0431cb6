state_dir = "../state"

process {
  root         = "."
  search_paths = host_path
}

environment { overrides = ["GREETING"] }

executable "sh" { allow_untrusted = true }
executable "touch" { decision = "ask" }

shell {
  allow       = true
  expose_tool = true
}

tools { allow = ["process.run", "process.shell", "process.start", "process.output", "process.list", "process.input", "process.stop"] }
profile "default" { allow = ["process.run", "process.shell", "process.start", "process.output", "process.list", "process.input", "process.stop"] }
