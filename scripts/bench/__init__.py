"""Times Fovea beside its peers. See __main__.py."""
