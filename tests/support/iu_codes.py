"""IU X-ray's reports with their manual MeSH codes, as the reader's findings."""

import csv
from dataclasses import dataclass
from functools import cache

# Each finding's headings. After a slash is a qualifier that the code must have.
OBSERVATIONS = {
    "cardiomegaly": ["cardiomegaly", "cardiac shadow/enlarged", "cardiac shadow/borderline"],
    "edema": ["pulmonary edema"],
    "consolidation": ["consolidation"],
    "atelectasis": ["pulmonary atelectasis"],
    "pleural effusion": ["pleural effusion", "hydropneumothorax"],
    "lung opacity": ["opacity", "infiltrate", "airspace disease"],
    "lung lesion": ["nodule", "mass"],
    "pneumonia": ["pneumonia"],
    "pneumothorax": ["pneumothorax", "hydropneumothorax", "hemopneumothorax"],
    "pleural other": ["thickening/pleura"],
    "fracture": ["fractures, bone"],
    "enlarged cardiomediastinum": ["mediastinum/enlarged", "mediastinum/prominent"],
    "support devices": [
        *("catheters, indwelling", "tube, inserted", "implanted medical device"),
        *("medical device", "stents"),
    ],
}
FURTHER = {
    "granuloma": ["granuloma", "calcified granuloma", "granulomatous disease"],
    "scarring": ["cicatrix"],
    "emphysema": [
        *("emphysema", "pulmonary emphysema", "bullous emphysema"),
        "pulmonary disease, chronic obstructive",
    ],
    "hiatal hernia": ["hernia, hiatal"],
    "low lung volumes": ["lung/hypoinflation"],
    "hyperinflation": ["lung/hyperdistention"],
    "pulmonary congestion": ["pulmonary congestion"],
}
GRADES = {
    **dict.fromkeys(["mild", "small", "borderline"], "mild"),
    "moderate": "moderate",
    **dict.fromkeys(["severe", "large"], "severe"),
}


@dataclass(frozen=True)
class Report:
    uid: int
    findings: str
    impression: str
    codes: dict  # A finding's name, and the qualifiers of all its codes.
    is_normal: bool

    @property
    def text(self):
        return f"{self.findings}\n\n{self.impression}"

    def side(self, name):
        sides = self.codes[name] & {"left", "right", "bilateral"}
        return "bilateral" if len(sides) > 1 else min(sides, default=None)

    def severity(self, name):
        """Its grade, if it was given just one."""
        grades = {GRADES[word] for word in self.codes[name] if word in GRADES}
        return grades.pop() if len(grades) == 1 else None


@cache
def reports(data_folder, *, held_out):
    """The indexed reports that have text. Those held out have a uid divisible by 5."""
    with (data_folder / "iu_xray/indiana_reports.csv").open(newline="", encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if (int(row["uid"]) % 5 == 0) == held_out]
    return [
        Report(
            int(x["uid"]), x["findings"], x["impression"], _codes(x["MeSH"]), x["MeSH"] == "normal"
        )
        for x in rows
        if x["MeSH"] != "No Indexing" and (x["findings"] + x["impression"]).strip()
    ]


def _codes(mesh):
    found = {}
    for code in mesh.lower().split(";"):
        heading, *qualifiers = (part.strip() for part in code.split("/"))
        keys = {heading, *(f"{heading}/{qualifier}" for qualifier in qualifiers)}
        for name, headings in (OBSERVATIONS | FURTHER).items():
            if keys.intersection(headings):
                found.setdefault(name, set()).update(qualifiers)
    return found
