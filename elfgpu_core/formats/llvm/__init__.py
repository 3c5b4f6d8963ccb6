"""LLVM offloading containers."""
