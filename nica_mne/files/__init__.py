"""Files that are written whole, and work that resumes."""
