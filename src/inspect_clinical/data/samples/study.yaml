# The demo's study. Its records and its arms are invented. Change it, and give it to
# `inspect-clinical run`.
title: Two invented decisions
tasks:
  - task: mimic_repsum
    name: Chest X-ray impressions
    args: {data: reports.csv, protocol: clean, groups: [Site], metrics: [findings, rougeL]}
    primary: finding_f1
    margin: 0.05
    reference: Current tool (invented)
  - task: icu_mortality
    name: Death in hospital
    args: {data: sample}
    reference: Current score (invented)
arms:
  - name: Fluent model (invented)
    predictions: {file: reports.csv, columns: {reply: Fluent}}
    tasks: Chest X-ray impressions
  - name: Plain model (invented)
    predictions: {file: reports.csv, columns: {reply: Plain}}
    tasks: Chest X-ray impressions
  - name: Current tool (invented)
    predictions: {file: reports.csv, columns: {reply: Current tool}}
    tasks: Chest X-ray impressions
  - name: Risk model (invented)
    predictions: risks.csv
    tasks: Death in hospital
  - name: Current score (invented)
    predictions: bedside_score
    tasks: Death in hospital
