# The codes of MIMIC-IV's converter to MEDS (Medical-Event-Data-Standard/MIMIC_IV_MEDS).
# From its version 0.2.0, a laboratory result is LAB//RESULT//..., at the time that it was stored.

icu_admission: ICU_ADMISSION//*
icu_discharge: ICU_DISCHARGE//*
star_is_unit: true
stay_column: icustay_id
hospital_admission: HOSPITAL_ADMISSION//*
hospital_discharge: HOSPITAL_DISCHARGE//*
female: GENDER//F
male: GENDER//M
icd9: DIAGNOSIS//ICD//9//*
icd10: DIAGNOSIS//ICD//10//*

capillary_refill: [LAB//223951//*, LAB//224308//*]
diastolic_pressure: [LAB//220051//*, LAB//220180//*, LAB//224643//*, LAB//225310//*]
inspired_oxygen: [LAB//223835//*]
coma_eyes: [LAB//220739//*]
coma_motor: [LAB//223901//*]
coma_verbal: [LAB//223900//*]
glucose_mg_dl:
  - LAB//50809//*
  - LAB//RESULT//50809//*
  - LAB//50931//*
  - LAB//RESULT//50931//*
  - LAB//220621//*
  - LAB//225664//*
  - LAB//226537//*
heart_rate: [LAB//220045//*]
height_cm: [LAB//226730//*]
height_in: [LAB//226707//*]
mean_pressure: [LAB//220052//*, LAB//220181//*, LAB//224322//*, LAB//225312//*]
oxygen_saturation: [LAB//50817//*, LAB//RESULT//50817//*, LAB//220227//*, LAB//220277//*]
respiratory_rate: [LAB//220210//*, LAB//224422//*, LAB//224689//*, LAB//224690//*]
systolic_pressure:
  - LAB//220050//*
  - LAB//220179//*
  - LAB//224167//*
  - LAB//225309//*
  - LAB//227243//*
temperature: [LAB//223761//*, LAB//223762//*]
weight_kg: [LAB//224639//*, LAB//226512//*]
weight_lb: [LAB//226531//*]
ph: [LAB//50820//*, LAB//RESULT//50820//*, LAB//220274//*, LAB//223830//*]
