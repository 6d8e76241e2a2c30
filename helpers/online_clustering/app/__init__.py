"""Behind the study's notebooks: running them, checking their parameters, and shared panels."""
