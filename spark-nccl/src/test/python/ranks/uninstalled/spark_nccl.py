raise ImportError("A worker must take the package from the call.")
