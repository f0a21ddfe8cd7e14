printshellcmds: false
rerun-incomplete: true
