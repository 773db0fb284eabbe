import pytest

from inspect_clinical.metrics.unsupported import states_unsupported


@pytest.mark.parametrize(
    ("summary", "source", "expected"),
    [
        ("A 9 mm nodule.", "A 19 mm nodule.", True),
        ("A 2.5cm mass.", "It measures 2 by 5 cm.", True),
        ("A 2.50 cm mass, 1,200 ml.", "2.5cm and 1200 ml", False),
        ("0.5 cm", "It is .5 cm", False),
        ("2 nodules.", "Two nodules.", False),
        ("Three nodules.", "Two nodules.", True),
        ("A 2 cm mass.", "1. Clear. 2. A mass.", True),
        ("1. Clear.\n2) Normal heart.\n(3) No fluid.\n**4.** Stable", "Clear.", False),
        ("1. Clear 2. Normal heart. 3. No fluid.", "Clear.", False),
        ("In short: 1. Clear 2. Normal heart.", "Clear.", False),
        ("Hand 1. A fracture. 2. No swelling.", "A fracture.", False),
        ("1.Clear.2.Normal heart.", "Clear.", False),
        ("1. A 7 mm nodule.", "A nodule.", True),
        ("Potassium was 7. It fell.", "Potassium was high.", True),
        ("Potassium was 1. It rose.", "Potassium was low.", True),
        ("1. Potassium was 2.\n2. It rose.", "Potassium was low.", True),
        ("The 5th rib.", "A rib.", True),
        ("COVID-19, with a low SpO2.", "Covid, with low saturation.", False),
        ("Left effusion.", "Right effusion.", True),
        ("Left-sided effusion.", "Bright spots; 2 L of fluid; 4 mg/L.", True),
        ("Right lower lobe pneumonia.", "RLL opacity.", False),
        ("Bilateral effusions.", "Left effusion.", True),
        ("Bilateral effusions.", "Left and right effusions.", False),
        ("Call us right away if it is left untreated.", "Cellulitis.", False),
    ],
)
def test_numbers_and_sides(summary, source, expected):
    assert states_unsupported(summary, source) is expected
