# Models are fetched on the submit host, because compute nodes are often offline.


rule download:
    output:
        model=DOWNLOADED,
    log:
        log_file("download/{model}"),
    benchmark:
        timing_file("download/{model}")
    localrule: True
    conda:
        ANALYSIS_ENV
    params:
        **job("download", download_settings),
    shell:
        RUN_SCRIPT
