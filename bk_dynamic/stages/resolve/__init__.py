"""Each lane's steps: keys, paths, hardware, mirrors, variables and edges."""
