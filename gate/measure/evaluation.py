"""What is known of the model's evaluation: memorisation baselines, scores, and uses of the test set."""

from dataclasses import replace

from gate.contract.artifact import Artifact
from gate.measure.memorisation import measure_memorisation
from gate.membership.ledger import Ledger
from gate.model.measurements import Measurements
lazy from gate.measure.scores import score_predictions
lazy from gate.measure.usage import count_uses


def add_evaluation(measurements: Measurements, ledger: Ledger, artifact: Artifact | None) -> Measurements:
    """An audit reports these, and an artifact does not record them."""
    if not ledger.layout.slots or measurements.is_misaligned:
        return measurements
    splits = list(measurements.splits)
    if measurements.classes:
        for index, memorisation in measure_memorisation(ledger, measurements).items():
            splits[index] = replace(splits[index], memorisation=memorisation)
    if predictions := ledger.contract.predictions:
        scores, reasons = score_predictions(ledger, predictions, measurements.has_numeric_target)
        for index, split in enumerate(splits):
            splits[index] = replace(split, scores=scores.get(index, ()), unscored_reasons=reasons.get(index, ()))
    test_uses = count_uses(ledger, artifact) if artifact and artifact.test_uses else ()
    return replace(measurements, splits=tuple(splits), test_uses=test_uses)
