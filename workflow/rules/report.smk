# The summary, the index to the paper, and the report that holds every result.


include: "../functions/report.smk"


report: "../report/workflow.rst"


# These two come after all other results, whose rules fill PAPER_ITEMS.
rule summary:
    input:
        statistics=STATISTICS,
        findings=rules.findings.output.findings_parquet,
        accuracy=stored_tables("lens_accuracy", "lens_bands", "lens_onsets"),
        optional=optional_tables(),
        examples=expand(EXAMPLES, task=TASKS),
        titles=TITLES,
        # For the versions that they record.
        outputs=everywhere(TRAJECTORIES["output"]),
        probes=everywhere(TRAJECTORIES["probe"]),
        baselines=stored(layout.BASELINES),
    output:
        viewer=stored(layout.VIEWER),
        text=stored(layout.SUMMARY_TEXT),
        page=deliver(stored(layout.SUMMARY_PAGE), Section.SUMMARY, "Summary of this run"),
    log:
        log_file("summary"),
    benchmark:
        timing_file("summary")
    localrule: True
    conda:
        ANALYSIS_ENV
    params:
        **job("summary", summary_settings),
    shell:
        RUN_SCRIPT


rule paper_index:
    input:
        tables=claimed_tables(),
    output:
        **table(Table("paper_index", Section.PAPER, "Index of the paper's figures and tables")),
    log:
        log_file("paper_index"),
    benchmark:
        timing_file("paper_index")
    localrule: True
    conda:
        ANALYSIS_ENV
    params:
        **job("paper_index", {"claims": PAPER_ITEMS, "present": met_needs(RESOLVED)}),
    shell:
        RUN_SCRIPT


# Every table and figure, without the report.
rule analysis:
    input:
        DELIVERED,
        rules.summary.output.text,
    localrule: True


# A second Snakemake draws the report, since `--report` cannot be a step of a run. It runs no job,
# so it needs no lock, profile or conda environment: only the config that this run resolved.
rule report:
    input:
        analysis=rules.analysis.input,
    output:
        report=stored(layout.REPORT),
        config=stored(layout.CONFIG),
    log:
        log_file("report"),
    benchmark:
        timing_file("report")
    localrule: True
    conda:
        ANALYSIS_ENV
    params:
        **job("report", report_settings()),
        config=lambda wildcards: json.dumps(shared_config(), indent=2, sort_keys=True),
    shell:
        "printf '%s\\n' {params.config:q} > {output.config:q}; "
        'env -u SNAKEMAKE_PROFILE "${{snakemake[@]}}" analysis --configfile {output.config:q} '
        "--workflow-profile none --nolock --cores 1 --rerun-triggers mtime "
        "--report {output.report:q} > {log:q} 2>&1 || {{ cat {log:q} >&2; exit 1; }}; "
        f"{SCRIPT}"
