"""JUnit reports: how they leave a job, how they are read, and which files they account for."""
