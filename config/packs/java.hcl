# Java, Maven and Gradle, with the user's Maven repository.
guidance = "Java: run mvn with -B, and gradle with --no-daemon, since nothing outlives a call."

toolchain "java" {
  programs = ["java", "javac", "mvn", "gradle"]
  # ~/.m2 itself holds passwords.
  read            = ["$JAVA_HOME", "~/.m2/repository"]
  pass            = ["JAVA_HOME"]
  install_parts   = ["boot", "conf/logging"]
  install_markers = ["lib/jvm.cfg"]
}
