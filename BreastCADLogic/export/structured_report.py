"""Builds the measurement report (TID 1500) of one view."""

from collections.abc import Iterator, Mapping
from itertools import takewhile
from typing import Any

import highdicom as hd
import pydicom

from .. import __version__
from ..case.results import CaseResult, LesionResult
from ..features.pretrained.weights import is_pretrained
from ..modalities import describe
from . import codes
from .segmentation import PRODUCT, new_instance, side_of

DEVICE_UID = "2.25.245673263817714049768049869602135415948"
_CONTAINS = hd.sr.RelationshipTypeValues.CONTAINS


def build_report(
    result: CaseResult,
    view: int,
    segmentation: pydicom.Dataset,
    headers: list[pydicom.Dataset],
    tracking_uids: Mapping[str, str],
) -> pydicom.Dataset:
    """One measurement group for each segment, in their order, which is how Slicer pairs them."""
    lesions = [lesion for lesion in result.lesions if view in lesion.masks]
    measured = [dict(_measurements(lesion, view)) for lesion in lesions]
    # Slicer takes its table's headings from the first group and fills the cells by position, and it cannot
    # open a report with an empty number. So what would follow a gap goes into a container that it skips.
    headings = sorted(measured[0], key=lambda key: sum(key not in own for own in measured))
    groups = []
    for number, (lesion, own) in enumerate(zip(lesions, measured, strict=True), 1):
        in_table = [own.pop(key) for key in takewhile(own.__contains__, headings)]
        group = hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
            hd.sr.TrackingIdentifier(tracking_uids[lesion.name], codes.short_text(lesion.name)),
            referenced_segment=_segment(segmentation, headers[0], number),
            finding_type=codes.LESION,
            finding_sites=[hd.sr.FindingSite(codes.BREAST, side_of(lesion, headers[0]))],
            measurements=in_table,
        )
        group[0].ContentSequence.extend(_statements(result, lesion))
        if own:
            name = codes.concept("further", "Measurements that other lesions lack")
            further = hd.sr.ContainerContentItem(name, False, relationship_type=_CONTAINS)
            further.ContentSequence = pydicom.Sequence([each[0] for each in own.values()])
            group[0].ContentSequence.append(further)
        groups.append(group)
    device = hd.sr.ObserverContext(
        hd.sr.CodedConcept("121007", "DCM", "Device"),
        hd.sr.DeviceObserverIdentifyingAttributes(DEVICE_UID, name=PRODUCT),
    )
    content = hd.sr.MeasurementReport(
        hd.sr.ObservationContext(observer_device_context=device), codes.IMAGING_PROCEDURE, groups
    )
    scheme = hd.coding_schemes.CodingSchemeIdentificationItem(codes.SCHEME, name=f"{PRODUCT} feature keys")
    # Enhanced SR allows no tracking identifier under a number, and DCMTK then reads nothing.
    return hd.sr.ComprehensiveSR(
        [*headers, segmentation],
        content[0],
        is_complete=True,
        coding_schemes=[scheme],
        **new_instance(segmentation.SeriesNumber - 1, "measurements"),
    )


def _segment(segmentation: pydicom.Dataset, header: pydicom.Dataset, number: int) -> Any:
    """Pictures use the volumetric template too: dciodvfy rejects the planar one's reference to a segment."""
    instance = (segmentation.SOPClassUID, segmentation.SOPInstanceUID, number)
    if header.get("Modality") == "MR":
        series = hd.sr.SourceSeriesForSegmentation(header.SeriesInstanceUID)
        return hd.sr.ReferencedSegment(*instance, source_series=series)
    origin = (
        segmentation.PerFrameFunctionalGroupsSequence[0].DerivationImageSequence[0].SourceImageSequence[0]
    )
    frames = [int(origin.ReferencedFrameNumber)] if "ReferencedFrameNumber" in origin else None
    image = hd.sr.SourceImageForSegmentation(header.SOPClassUID, header.SOPInstanceUID, frames)
    return hd.sr.ReferencedSegment(*instance, source_images=[image])


def _measurements(lesion: LesionResult, view: int) -> Iterator[tuple[str, hd.sr.Measurement]]:
    """The lesion's score, then the features of this view, each with its key."""

    def entry(key: str, title: str, value: float, unit: str, **more: Any) -> tuple[str, hd.sr.Measurement]:
        name, tracking = codes.concept(key, title), hd.sr.TrackingIdentifier(identifier=key)
        code = codes.unit_code(unit)
        return key, hd.sr.Measurement(name, value, code, tracking_identifier=tracking, **more)

    for score in lesion.scores:
        title = "Score of a model trained on phantoms" if score.synthetic else "Probability of malignancy"
        key = "score.synthetic" if score.synthetic else "score.probability"
        algorithm = hd.sr.AlgorithmIdentification(
            codes.short_text(score.model), __version__, [f"Assumed prevalence: {score.prevalence:.3g}"]
        )
        yield entry(key, title, score.probability, "", algorithm_id=algorithm)
    features = dict(zip(lesion.masks, lesion.view_features or [lesion.features], strict=True))[view]
    for key, value in features.items():
        if value is not None and not is_pretrained(key):
            feature = describe(key)
            # A feature from a user's parameter file has no recorded unit.
            title, unit = (feature.title, feature.unit) if feature else (key, "{unknown}")
            yield entry(key, title, value, unit)


def _statements(result: CaseResult, lesion: LesionResult) -> Iterator[hd.sr.ContentItem]:
    """The location, the descriptors, the published rules, and what a reader of the numbers must know."""
    for title, name in codes.LOCATION.items():
        if (value := lesion.facts.get(title)) in codes.LOCATION_TERMS:
            yield hd.sr.CodeContentItem(name, codes.LOCATION_TERMS[value], _CONTAINS)
        elif value:
            yield hd.sr.TextContentItem(name, value, _CONTAINS)
    for each in lesion.descriptors:
        title = each.key.replace("_", " ").capitalize()
        source = "suggested by the computer" if each.suggested else "stated by the reader"
        name = codes.concept(f"descriptor.{each.key}", title)
        yield hd.sr.TextContentItem(name, f"{each.term} ({source})", _CONTAINS)
    for remark in (
        *(["The exam is synthetic."] if result.synthetic else []),
        *(["The computer found this lesion, and no reader has confirmed it."] if lesion.candidate else []),
        *(f"{assessment.title}: {assessment.value}" for assessment in lesion.assessments),
        *(f"No score from {model}: {reason}" for model, reason in lesion.scores_withheld.items()),
        *result.notes,
        *result.warnings,
    ):
        yield hd.sr.TextContentItem(codes.COMMENT, remark, _CONTAINS)
