"""What runs in a rank's Python worker. Its other half is io.sparknccl.internal.python."""
