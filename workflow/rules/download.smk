# Models are fetched on the submit host, because compute nodes are often offline.


include: "../functions/download.smk"


rule download:
    output:
        model=DOWNLOADED,
    log:
        "results/logs/download/{model}.log",
    benchmark:
        "results/timings/download/{model}.tsv"
    localrule: True
    conda:
        ANALYSIS_ENV
    params:
        **job("download", download_settings),
    shell:
        RUN_SCRIPT
