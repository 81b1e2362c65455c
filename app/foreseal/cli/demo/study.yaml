# Every patient here is simulated, and the model is an invention. It is no guide to care.
title: "Early warning of sepsis on the ward (simulated)"

model:
  name: ward-sepsis
  version: 2.1
  predictor:
    kind: regression
    link: logit
    intercept: -10.4
    coefficients: {age: 0.025, respiratory_rate: 0.17, lactate: 0.75, heart_rate: 0.018}
  development: {file: development.csv, patient_id: patient_id, site: hospital, date: assessed_on}

dataset:
  name: Ward admissions at two hospitals (simulated)
  id_namespace: demo-record-numbers
  file: cohort.csv
  columns:
    patient_id: patient_id
    site: hospital
    date: assessed_on
    usable: [age, sex, respiratory_rate, lactate, heart_rate, nurse_alert]
  outcome: {name: sepsis within 48 hours, kind: binary, column: sepsis, event: Yes, non_event: No}

context:
  target: Sepsis within 48 hours
  population: Adults on general wards with a suspected infection
  prediction_time: The first assessment after admission
  horizon: 48 hours
  unit_of_analysis: patient
  action: Call the rapid response team
  reference_standard:
    kind: adjudication
    description: Simulated, in place of a panel's review of the notes
    independent_of_model: true

decision:
  threshold: 0.1
  rationale: Finding one patient with sepsis is worth nine needless calls
  comparator: {column: nurse_alert}

design:
  separation: [patient, site, time]
  subgroups: [hospital, sex]

criteria:
  - id: beats_current_care
    metric: delta_net_benefit
    at_least: 0
    rule: interval
    rationale: The model must do more good than the alert that nurses use today
  - id: discrimination
    metric: auroc
    at_least: 0.7
    rule: interval
    rationale: It should rank patients clearly better than one vital sign does
  - id: calibration
    metric: oe_ratio
    at_least: 0.8
    at_most: 1.25
    rule: interval
    rationale: Staffing is planned from the predicted number of cases
