"""One package for each family of formats. Only the registry knows them all."""
