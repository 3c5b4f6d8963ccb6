"""Questions about a binary, one file each. They read the model, never the formats."""
