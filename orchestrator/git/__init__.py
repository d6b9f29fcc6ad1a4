"""The server's mirrors of repositories. Nodes get commits from here, with no credentials."""
