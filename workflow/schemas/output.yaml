description: The folder for this study's results. Give each study its own, or one replaces the other.
type: string
pattern: "^[^{}]+$" # Snakemake would read braces as a wildcard.
default: results
