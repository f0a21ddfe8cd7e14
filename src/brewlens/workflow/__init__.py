"""All that knows Snakemake: jobs, fingerprints and failure messages."""
