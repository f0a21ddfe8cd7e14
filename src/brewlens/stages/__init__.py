"""One plain function a stage, called by the workflow's scripts and by a study alike."""
