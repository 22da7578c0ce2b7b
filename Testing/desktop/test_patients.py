"""With Slicer's own DICOM module and Segment Editor, nothing of one patient appears with another's."""

import numpy as np
import pytest
import slicer
from DICOMLib import DICOMUtils
from pydicom.uid import generate_uid

from BreastCADLib.scene import layouts, lesions, views
from BreastCADLib.scene.nodes import patientOf
from BreastCADLib.scene.volumes import flipRasLps
from BreastCADLogic import CaseRequest, InputError, Seed
from BreastCADLogic.case.marks import Ellipse
from Testing.files import builders
from Testing.host.slice_view import SliceView
from Testing.panel.test_case import small_case
from Testing.scene.builders import CENTRE, GRID, ball, dynamic_frames


@pytest.fixture
def load_patient(user, tmp_path):
    """Writes a DCE exam of one series a phase, and loads it as the DICOM module does."""

    def load(name):
        identity = {"PatientName": name, "PatientID": name, "StudyInstanceUID": generate_uid()}
        phases = builders.dce_datasets(dynamic_frames(len(name)), [0, 120, 180, 240, 330, 450], **identity)
        for phase in phases:
            series = generate_uid()
            for dataset in phase:
                dataset.SeriesInstanceUID = series
        builders.save(tmp_path / name, phases)
        before = set(database.patients())
        DICOMUtils.importDicom(str(tmp_path / name), database)
        (patient,) = set(database.patients()) - before
        nodes = [slicer.mrmlScene.GetNodeByID(each) for each in DICOMUtils.loadPatientByUID(patient)]
        user.wait()
        return sorted(nodes, key=lambda node: node.GetName())

    with DICOMUtils.TemporaryDICOMDatabase(str(tmp_path / "database")) as database:
        yield load


def analysed(user, volumes):
    logic = user.widget.logic
    case = logic.useNodes("dce", volumes).wait()
    logic.addMarks(case, [Seed(*case.grid(0).to_lps(CENTRE))]).wait()
    user.wait()
    user.click("analyzeButton")
    return case


def shown_volumes():
    return [layers.GetNodeReference("backgroundVolume") for layers in views.allLayers()]


def test_one_patients_segmentation_is_not_taken_for_another(user, load_patient):
    first = analysed(user, load_patient("A"))
    segmentation = first.segmentation(0)
    for node in (segmentation, *first.markups(0), first.resultNodes[0]):
        assert patientOf(node) == patientOf(first.views[0]) != 0
    second = user.widget.logic.useNodes("dce", load_patient("Bb")).wait()
    user.wait()
    assert not [each for each in user.choices("segmentationBox") if first.name in each]
    assert len(user.rows("moreList")) == 5
    with pytest.raises(InputError, match="different patients"):
        user.widget.logic.setSegmentation(second, segmentation)


def test_the_next_patient_from_dicom_clears_the_views(user, window, load_patient):
    case = analysed(user, load_patient("A"))
    assert layouts.shownChart()
    SliceView().logic.GetSliceCompositeNode().SetBackgroundVolumeID(case.examNodes[0].GetID())
    user.wait()
    assert case.segmentation(0).GetDisplayNode().GetVisibility(), (
        "The patient's other images keep the outline"
    )

    load_patient("Bb")
    assert (layouts.shownChart(), layouts.shownTable(), views.shownOverlay(case)) == (None, None, None)
    assert not case.segmentation(0).GetDisplayNode().GetVisibility()
    assert (user.read("scoreLabel"), "another patient" in user.read("strangerLabel")) == ("", True)
    user.click("showCaseButton")
    assert set(shown_volumes()) <= {*case.views, None}
    assert layouts.shownTable()
    assert "Lesion 1" in user.read("scoreLabel")


def test_slicers_dicom_module_reads_the_export(user, load_patient, tmp_path):
    case = analysed(user, load_patient("A"))
    user.click("dicomButton", tmp_path)
    database = slicer.dicomDatabase
    DICOMUtils.importDicom(str(tmp_path / "BreastCAD-DICOM-1"), database)
    (study,) = database.studiesForPatient(database.patients()[0])
    (series,) = (
        each
        for each in database.seriesForStudy(study)
        if database.fileValue(database.filesForSeries(each)[0], "0008,0060") == "SEG"
    )
    DICOMUtils.loadSeriesByUID([series])
    loaded = slicer.util.getNodesByClass("vtkMRMLSegmentationNode")[-1]
    before = lesions.chosenLesions(case)[0].outline.count
    assert loaded is not case.segmentation(0)
    user.widget.logic.setSegmentation(case, loaded)
    assert lesions.chosenLesions(case)[0].outline.count == before


def test_segment_editor_opens_on_the_view_that_is_outlined(user, window, tmp_path):
    earlier = user.open_phantom("Ultrasound")
    pixels = np.random.default_rng(0).integers(0, 255, (2, 200, 160)).astype(np.uint8)
    paths = [
        builders.write_picture(
            tmp_path / f"{n}.dcm", pixels[n], modality="MG", series=n + 1, ImagerPixelSpacing=[0.2, 0.2]
        )
        for n in (0, 1)
    ]
    marks = [Ellipse(80, 100, 30, 30, name="Mass", view=view) for view in (0, 1)]
    case = user.widget.logic.openRequest(CaseRequest("mammography", paths, marks)).wait()
    user.wait()
    user.click("analyzeButton")
    for view in (0, 1):
        user.choose("viewBox", f"View {view + 1}")
        user.click("editorButton")
        editor = slicer.util.getModuleWidget("SegmentEditor").editor
        assert (editor.segmentationNode(), editor.sourceVolumeNode()) == (
            case.segmentation(view),
            case.views[view],
        )
        assert [
            SliceView(name).logic.GetBackgroundLayer().GetVolumeNode() for name in ("Red", "Yellow")
        ] == case.views
        slicer.util.selectModule("BreastCAD")

    user.choose("modalityBox", "Ultrasound")
    slicer.util.selectModule("SegmentEditor")  # From the toolbar.
    assert (editor.segmentationNode(), editor.sourceVolumeNode()) == (
        earlier.segmentation(0),
        earlier.views[0],
    )
    assert set(shown_volumes()) <= {*earlier.views, None}


def test_painting_one_lesion_leaves_another_whole(user, window):
    case = small_case(user, A=ball(), B=ball((4, 8, 8), 3))
    user.select("lesionList", 1)
    user.click("editorButton")
    editor = slicer.util.getModuleWidget("SegmentEditor").editor
    assert editor.currentSegmentID() == lesions.chosenLesions(case)[1].segmentId
    editor.setActiveEffectByName("Paint")
    with SliceView() as view:
        view.click(flipRasLps(GRID.to_lps(CENTRE)))
    slicer.util.selectModule("BreastCAD")
    user.wait()
    first, second = lesions.chosenLesions(case)
    assert first.outline.count == ball().sum()
    assert second.outline.count > ball((4, 8, 8), 3).sum()
