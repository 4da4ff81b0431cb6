# The packs for Go, Node, Python, Rust, Java and C, and for what installs them.
use "installs" {}
use "go" {}
use "node" {}
use "python" {}
use "rust" {}
use "java" {}
use "c" {}
