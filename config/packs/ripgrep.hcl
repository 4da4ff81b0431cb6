# ripgrep. Without a sandbox, searching under the root needs no approval.

baseline {
  executable "rg" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "pattern_then_paths"

      flags = [
        "-n", "-i", "-l", "-c", "-v", "-w", "-o", "-q", "-F", "-H", "-P",
        "-e VALUE", "-A VALUE", "-B VALUE", "-C VALUE", "--ignore-case",
        "--line-number", "--color=VALUE", "-x", "-S", "-U", "-m VALUE", "-g VALUE",
        "-t VALUE", "--glob VALUE", "--type VALUE", "--files",
        "--files-with-matches", "--fixed-strings", "--count", "--hidden",
        "--no-heading",
      ]
    }
  }
}
