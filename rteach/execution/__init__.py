"""Running a plan: compiling its programs, batching its seeds, and saving what they give."""
