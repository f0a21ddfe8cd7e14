"""The summary of a run, the index to the paper, and the report that holds every result."""


report: "../report/workflow.rst"


rule analysis:
    """Every table and figure, without the report."""
    localrule: True
    input:
        DELIVERED,
        "results/outcomes.parquet",


# A second Snakemake draws the report, since `--report` cannot be a step of a run. It runs no job,
# so it needs no lock, profile or conda environment: only the config that this run resolved.
rule report:
    localrule: True
    input:
        rules.analysis.input,
    output:
        report="results/report.html",
        config="results/config.json",
    log:
        "results/logs/report.log",
    benchmark:
        "results/timings/report.tsv"
    params:
        config=lambda wildcards: json.dumps(config, indent=2, sort_keys=True),
        captions=digest(*sorted((ROOT / "workflow" / "report").glob("*.rst"))),
    shell:
        "printf '%s\\n' {params.config:q} > {output.config:q}; "
        "env -u SNAKEMAKE_PROFILE {sys.executable:q} -m snakemake analysis "
        "--snakefile {workflow.main_snakefile:q} --configfile {output.config:q} "
        "--workflow-profile none --nolock --cores 1 --report {output.report:q} "
        "> {log:q} 2>&1 || {{ cat {log:q} >&2; exit 1; }}"
