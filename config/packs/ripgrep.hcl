# ripgrep. Without a sandbox, searching under the root needs no approval.

baseline {
  executable "rg" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "pattern_then_paths"
      match           = ["rg --color never --json a", "rg --color=never a"]
      not_match       = ["rg --pre x a", "rg -z a", "rg -L a"]

      flags = [
        "-n", "-i", "-l", "-c", "-v", "-w", "-o", "-q", "-F", "-H", "-P", "-e VALUE", "-A VALUE", "-B VALUE",
        "-C VALUE", "--ignore-case", "--line-number", "--count", "--files-with-matches",
        "--fixed-strings", "-x", "-S", "-s", "-U", "-u", "-N", "-m VALUE", "-g VALUE", "-t VALUE", "-T VALUE",
        "--glob VALUE", "--type VALUE", "--files", "--hidden", "--no-heading", "--no-ignore", "--max-count VALUE",
        "--max-depth VALUE", "--context VALUE", "--sort VALUE", "--color VALUE", "-I", "--no-filename", "--heading",
        "--json", "--smart-case", "--multiline", "--only-matching", "--invert-match", "--word-regexp",
      ]
    }
  }
}
