"""The variables of the PhysioNet/CinC Challenge 2012."""

from inspect_clinical.icu.terms import Level, Variable


def _levels(*labels: str, first: int = 0) -> tuple[Level, ...]:
    return tuple(Level(str(n), n, label) for n, label in enumerate(labels, first))


_UNITS = _levels("coronary care", "cardiac surgery recovery", "medical", "surgical", first=1)

VARIABLES = (
    Variable("Age", "Age", "years", 65, static=True),
    Variable("Gender", "Sex", normal=1, levels=_levels("female", "male"), static=True),
    Variable("Height", "Height", "cm", 170, static=True),
    Variable("ICUType", "Type of unit", normal=2, levels=_UNITS, static=True),
    Variable("Weight", "Weight", "kg", 81),
    Variable("HR", "Heart rate", "/min", 86),
    Variable("SysABP", "Systolic blood pressure, invasive", "mmHg", 118),
    Variable("DiasABP", "Diastolic blood pressure, invasive", "mmHg", 59),
    Variable("MAP", "Mean blood pressure, invasive", "mmHg", 77),
    Variable("NISysABP", "Systolic blood pressure, cuff", "mmHg", 118),
    Variable("NIDiasABP", "Diastolic blood pressure, cuff", "mmHg", 59),
    Variable("NIMAP", "Mean blood pressure, cuff", "mmHg", 77),
    Variable("RespRate", "Respiratory rate", "/min", 19),
    Variable("Temp", "Temperature", "°C", 36.6),
    Variable("GCS", "Glasgow coma scale, total", "", 15),
    Variable("Urine", "Urine output", "mL", 80),
    Variable("MechVent", "Mechanical ventilation", levels=_levels("no", "yes")),
    Variable("FiO2", "Fraction of inspired oxygen", "", 0.21),
    Variable("SaO2", "Arterial oxygen saturation", "%", 98),
    Variable("PaO2", "Arterial oxygen pressure", "mmHg", 112),
    Variable("PaCO2", "Arterial carbon dioxide pressure", "mmHg", 40),
    Variable("pH", "Arterial pH", "", 7.4),
    Variable("HCO3", "Bicarbonate", "mmol/L", 25),
    Variable("Lactate", "Lactate", "mmol/L", 1.8),
    Variable("Glucose", "Glucose", "mg/dL", 128),
    Variable("Na", "Sodium", "mEq/L", 140),
    Variable("K", "Potassium", "mEq/L", 4.1),
    Variable("Mg", "Magnesium", "mg/dL", 2),
    Variable("BUN", "Blood urea nitrogen", "mg/dL", 23),
    Variable("Creatinine", "Creatinine", "mg/dL", 1),
    Variable("HCT", "Haematocrit", "%", 30.2),
    Variable("Platelets", "Platelets", "/nL", 208),
    Variable("WBC", "White cell count", "/nL", 9.9),
    Variable("Albumin", "Albumin", "g/dL", 3.1),
    Variable("Bilirubin", "Bilirubin", "mg/dL", 0.9),
    Variable("ALP", "Alkaline phosphatase", "IU/L", 106),
    Variable("ALT", "Alanine aminotransferase", "IU/L", 34),
    Variable("AST", "Aspartate aminotransferase", "IU/L", 40),
    Variable("Cholesterol", "Cholesterol", "mg/dL", 160),
    Variable("TroponinI", "Troponin I", "µg/L", 0.04),
    Variable("TroponinT", "Troponin T", "µg/L", 0.01),
)
