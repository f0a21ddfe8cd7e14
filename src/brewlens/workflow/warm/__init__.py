"""Local jobs fork from a process that has imported the large libraries, and do not each do so."""
