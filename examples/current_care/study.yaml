# yaml-language-server: $schema=../../docs/study.schema.json
title: Who needs a prostate biopsy? (simulated)

model:
  name: biopsy-risk
  version: 1.0
  predictor: {kind: external, artifact: model.bin}
  development: {file: development.csv, patient_id: patient_id}

dataset:
  name: Men referred to two clinics (simulated)
  id_namespace: example-urology
  file: cohort.csv
  columns: {patient_id: patient_id, site: clinic, usable: [risk, psa]}
  outcome: {name: prostate cancer on biopsy, kind: binary, column: biopsy, event: Cancer, non_event: Benign}

context:
  target: Clinically significant prostate cancer
  population: Men referred for a raised PSA, all of whom had a biopsy
  prediction_time: After imaging, before biopsy
  horizon: Present at biopsy
  unit_of_analysis: patient
  action: Biopsy
  reference_standard: {kind: tissue, description: Simulated histology, independent_of_model: true}

predictions: {column: risk, scale: probability}

decision:
  threshold: 0.15
  rationale: The clinics accept about six benign biopsies for each cancer found
  comparator: {column: psa, cutoff: 4}  # today's rule: biopsy at a PSA of 4 or more

design:
  separation: [patient]
  subgroups: [clinic]

criteria:
  - id: beats_psa_rule
    metric: delta_net_benefit
    at_least: 0
    rule: interval
    rationale: A model that does no better than today's rule is not worth adopting
  - id: finds_most_cancers
    metric: sensitivity
    at_least: 0.8
    rule: interval
    rationale: Missing more than one cancer in five is unacceptable, whatever is saved
