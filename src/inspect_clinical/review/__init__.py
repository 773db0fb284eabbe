"""A clinician's ratings: the blinded workbook, and each scorer's agreement with them."""
