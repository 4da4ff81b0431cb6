# C and C++ compilers, and their build tools.
toolchain "c" {
  programs = ["cc", "c++", "gcc", "g++", "clang", "clang++", "make", "cmake", "ninja"]
}
