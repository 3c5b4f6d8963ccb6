"""AMD GPU code objects."""
