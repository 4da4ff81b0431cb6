# The everyday Unix programs. Without a sandbox, those that only look need no approval.
only_on = "unix" # On Windows, find and sort are other programs, and ports expand globs themselves.

use "ripgrep" {}

hardened {
  toolchain "unix" {
    # Models write bash, and text that the shell cannot parse would ask.
    shell = "bash"
    programs = [
      "sh", "bash", "ls", "cat", "head", "tail", "wc", "sort", "uniq", "cut", "grep", "rg", "find", "sed", "awk", "diff", "jq",
      "echo", "pwd", "env", "mkdir", "mktemp", "touch", "cp", "mv", "rm",
    ]
  }
}

baseline {
  guidance = "Reading and searching under the root is free when each word is literal. Whatever writes or builds asks a person."

  toolchain "unix" {
    programs = ["mkdir", "touch", "cp", "mv", "rm"]
  }

  # No option here writes, runs a program or follows a link that was not named. Each
  # takes a value exactly as listed, or is unknown, in the GNU and BSD versions. A letter
  # whose value is optional is listed with "=VALUE" or left out, since it swallows the
  # rest of a cluster.

  executable "ls" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "paths"
      flags           = ["-l", "-a", "-A", "-h", "-R", "-1", "-d", "-F", "-t", "-r", "-S"]
    }
  }

  executable "cat" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "paths"
      flags           = ["-n"]
    }
  }

  executable "head" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "paths"
      flags           = ["-n VALUE", "-c VALUE", "-NUMBER"]
    }
  }

  executable "tail" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "paths"
      flags           = ["-n VALUE", "-c VALUE", "-NUMBER"]
    }
  }

  executable "wc" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "paths"
      flags           = ["-l", "-w", "-c", "-m"]
    }
  }

  executable "sort" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "paths"
      flags           = ["-n", "-r", "-u", "-h", "-k VALUE", "-t VALUE"]
    }
  }

  executable "cut" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "paths"
      flags           = ["-d VALUE", "-f VALUE", "-c VALUE"]
    }
  }

  # BSD's -f takes a format, while GNU's takes nothing.
  executable "stat" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "paths"
      flags           = ["-c VALUE"]
    }
  }

  executable "which" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "paths"
      flags           = ["-a"]
    }
  }

  # Given a folder, diff follows the links in it.
  executable "diff" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "files"
      flags           = ["-u", "-q", "-w"]
    }
  }

  # A second operand would be written.
  executable "uniq" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "none"
      flags           = ["-c", "-d", "-u"]
    }
  }

  executable "pwd" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "none"
      flags           = ["-P"]
    }
  }

  executable "echo" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "any"
      flags           = ["*"]
    }
  }

  executable "grep" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "pattern_then_paths"

      flags = [
        "-n", "-i", "-l", "-c", "-v", "-w", "-o", "-q", "-F", "-H", "-P",
        "-e VALUE", "-A VALUE", "-B VALUE", "-C VALUE", "--ignore-case",
        "--line-number", "--color=VALUE", "-x", "-r", "-E", "-I", "-h", "-m VALUE",
        "--include VALUE", "--exclude VALUE", "--exclude-dir VALUE",
      ]
    }
  }

  executable "find" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "paths"

      flags = [
        "-name VALUE", "-iname VALUE", "-path VALUE", "-type VALUE",
        "-maxdepth VALUE", "-mindepth VALUE", "-mtime VALUE", "-mmin VALUE",
        "-size VALUE", "-empty", "-not", "-o", "-prune", "-print",
      ]
    }
  }
}
