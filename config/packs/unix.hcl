# The everyday Unix programs. Without a sandbox, those that only look need no approval.
only_on = "unix" # On Windows, find and sort are other programs, and ports expand globs themselves.

use "ripgrep" {} # This holds on Windows too.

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
  guidance = "Commands: keep to paths under the root. Globs, pipes and plain for loops are understood, but not other variables, $(...) or xargs."
  examples = ["grep -rn TEXT . | head -20", "sed -n 1,20p FILE", "rm FILE"]

  toolchain "unix" {
    shell    = "bash"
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

      flags = [
        "-l", "-a", "-A", "-h", "-R", "-1", "-d", "-F", "-t", "-r", "-S", "-p", "-i", "-s", "-n", "--color",
        "--color=VALUE", "--group-directories-first",
      ]
    }
  }

  executable "cat" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "paths"
      flags           = ["-n", "-A", "-b", "-v", "-e", "-t"]
    }
  }

  executable "head" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "paths"
      flags           = ["-n VALUE", "-c VALUE", "-NUMBER", "-q", "-v"]
    }
  }

  executable "tail" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "paths"
      flags           = ["-n VALUE", "-c VALUE", "-NUMBER", "-q", "-v"]
    }
  }

  executable "nl" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "paths"
      flags           = ["-b VALUE", "-w VALUE", "-s VALUE", "-n VALUE", "-v VALUE"]
    }
  }

  executable "tac" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "paths"
    }
  }

  executable "wc" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "paths"
      flags           = ["-l", "-w", "-c", "-m", "-L"]
    }
  }

  executable "sort" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "paths"
      not_match       = ["sort -o x", "sort --compress-program=x"]
      flags           = ["-n", "-r", "-u", "-h", "-f", "-V", "-s", "-g", "-b", "-k VALUE", "-t VALUE"]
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

  executable "tr" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "any"
      flags           = ["-d", "-s", "-c"]
    }
  }

  executable "paste" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "paths"
      flags           = ["-s", "-d VALUE"]
    }
  }

  executable "column" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "paths"
      flags           = ["-t", "-s VALUE"]
    }
  }

  executable "comm" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "paths"
      flags           = ["-1", "-2", "-3"]
    }
  }

  executable "cmp" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "paths"
      flags           = ["-s"]
    }
  }

  executable "od" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "paths"
      flags           = ["-c", "-x", "-A VALUE", "-t VALUE", "-N VALUE"]
    }
  }

  executable "sha256sum" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "paths"
    }
  }

  # BSD's -f takes a format, while GNU's takes nothing.
  executable "stat" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "paths"
      flags           = ["-c VALUE", "--format VALUE"]
    }
  }

  executable "file" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "paths"
      flags           = ["-b", "--mime-type"]
    }
  }

  executable "du" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "paths"
      flags           = ["-s", "-h", "-a", "-c", "-k", "-m", "-d VALUE", "--max-depth VALUE"]
    }
  }

  executable "realpath" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "paths"
    }
  }

  executable "basename" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "any"
    }
  }

  executable "dirname" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "any"
    }
  }

  # This also judges the shell's type and command -v.
  executable "which" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "paths"
      flags           = ["-a"]
    }
  }

  # This also judges the shell's test and [.
  executable "test" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "paths"
      flags           = ["-e", "-f", "-d", "-s", "-r", "-w", "-x", "-L", "-n", "-z"]
    }
  }

  # Given a folder, diff follows the links in it.
  executable "diff" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "files"
      flags           = ["-u", "-q", "-w", "-b", "-y", "-U VALUE", "--brief"]
    }
  }

  # A second operand would be written.
  executable "uniq" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "none"
      flags           = ["-c", "-d", "-u", "-i"]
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

  executable "uname" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "none"
      flags           = ["-a", "-s", "-m", "-r"]
    }
  }

  executable "whoami" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "none"
    }
  }

  # Any other operand sets the clock.
  executable "date" {
    decision = "ask"
    rule "read" {
      decision         = "allow"
      allow_untrusted  = true
      operands         = "any"
      operand_patterns = ["+*"]
      not_match        = ["date 0101"]
      flags            = ["-u"]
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

  executable "printf" {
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
        "-n", "-i", "-l", "-c", "-v", "-w", "-o", "-q", "-F", "-H", "-P", "-e VALUE", "-A VALUE", "-B VALUE",
        "-C VALUE", "--ignore-case", "--line-number", "--color=VALUE", "--count", "--files-with-matches",
        "--fixed-strings", "-x", "-r", "-E", "-I", "-h", "-L", "-s", "-a", "-m VALUE", "--include VALUE",
        "--exclude VALUE", "--exclude-dir VALUE", "--color", "--extended-regexp", "--invert-match", "--only-matching",
        "--word-regexp",
      ]
    }
  }

  executable "find" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "paths"
      not_match       = ["find . -delete", "find . -exec ls ';'", "find -L ."]

      flags = [
        "-name VALUE", "-iname VALUE", "-path VALUE", "-ipath VALUE", "-regex VALUE", "-type VALUE",
        "-maxdepth VALUE", "-mindepth VALUE", "-mtime VALUE", "-mmin VALUE", "-size VALUE", "-newer PATH",
        "-perm VALUE", "-empty", "-not", "-o", "-or", "-a", "-and", "-prune", "-print", "-print0", "-printf VALUE",
        "-ls", "-quit",
      ]
    }
  }

  # tree takes a value from the next word even within a cluster. Listing "-ad" turns clusters off.
  executable "tree" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "paths"
      match           = ["tree -L 2 -I node_modules"]
      not_match       = ["tree -Io x out"]

      flags = [
        "-a", "-d", "-f", "-F", "-ad", "-L VALUE", "-I VALUE", "-P VALUE", "--dirsfirst", "--gitignore",
        "--noreport",
      ]
    }
  }

  executable "sed" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "script_then_paths"
      match           = ["sed -n '1,20p' f"]
      not_match       = ["sed -i s/a/b/ f", "sed 'w out' f", "sed s/a/b/e f"]
      flags           = ["-n", "-E", "-r", "-e VALUE"]
    }
  }

  executable "awk" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "script_then_paths"
      match           = ["awk 'NR > 1 { print $2 }' f"]
      not_match       = ["awk '{ print > $1 }' f", "awk '{ system($0) }'"]
      flags           = ["-F VALUE", "-v VALUE"]
    }
  }

  executable "jq" {
    decision = "ask"
    rule "read" {
      decision        = "allow"
      allow_untrusted = true
      operands        = "script_then_paths"
      match           = ["jq -r .env package.json"]
      not_match       = ["jq -n env", "jq -f x"]
      flags           = ["-r", "-c", "-e", "-s", "-n", "-S", "-M", "--raw-output"]
    }
  }
}
