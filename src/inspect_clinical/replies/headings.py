"""The names of a radiology report's sections, as patterns. Reports and replies share them."""

FINDINGS = r"findings?"
IMPRESSION = (
    r"(?:final |overall |radiolog(?:y|ic|ical|ist's) |diagnostic )?(?:impressions?|conclusions?)"
    r"(?: ?(?:and|&|/) ?(?:recommendations?|plan|conclusions?|opinion|summary))?"
)
CONTEXT = {
    "indication": r"(?:clinical )?(?:indications?|question)(?: for (?:the )?(?:exam\w*|study))?"
    r"|reason for (?:this |the )?(?:exam(?:ination)?|study|request|referral)",
    "history": r"(?:(?:clinical|patient|relevant) )?history|(?:underlying )?medical condition"
    r"|clinical (?:information|details|data|statement|findings)",
    "comparison": r"comparisons?(?: (?:stud(?:y|ies)|exam(?:ination)?s?|films?))?"
    r"|(?:prior|previous) (?:stud(?:y|ies)|exam(?:ination)?s?)|reference exam",
    "technique": r"technique|protocol",
    "examination": r"(?:type of )?exam(?:ination)?|study|procedure",
}
"""What a report says before its findings, by the name of its place in a template."""

AFTERWORD = (
    r"recommendations?|notifications?|(?:critical )?(?:results? )?communications?|comments?"
    r"|addend(?:um|a)(?: #?\d)?|attestation"
)
"""What follows an impression and is no part of it."""
