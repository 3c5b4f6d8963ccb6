"""Files that carry GPU code: executables, libraries, archives and packages."""
