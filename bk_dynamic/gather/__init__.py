"""Files, git, the environment and the REST API, gathered into Inputs."""
