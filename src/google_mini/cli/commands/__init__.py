"""One file a command. Each imports the heavy libraries only once it runs, so that `--help` is quick."""
