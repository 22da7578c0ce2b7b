"""However an exam got into the scene, the worker must get the same exam."""

from types import SimpleNamespace

import numpy as np
import PIL.Image
import pydicom
import pytest
import slicer
import vtk
from scipy.spatial.transform import Rotation

from BreastCADLib.scene import frames, lesions, state
from BreastCADLib.scene.volumes import pixelsOf
from BreastCADLogic import (
    Box,
    CaseRequest,
    Ellipse,
    InputError,
    Outline,
    Seed,
    analyze,
    analyze_exam,
    read_exam,
)
from BreastCADLogic.files.pictures.reading import read_picture
from BreastCADLogic.files.volumes.images import write_frames, write_image
from BreastCADLogic.imaging.image import Image
from BreastCADLogic.imaging.mask import Mask
from BreastCADLogic.modalities import load_modality
from Testing.host import mrml
from Testing.phantoms import phantom
from Testing.scene.builders import (
    CENTRE,
    GRID,
    IJK_TO_RAS,
    TIMES_S,
    VOXEL_MM3,
    ball,
    dynamic_frames,
    features_by_lesion,
    measured,
    ras_of,
)

CLOCK = {
    "FrameLabels": "0,90000,150000,210000,300000,420000",
    "FrameIdentifyingDICOMTagName": "AcquisitionTime",
    "FrameIdentifyingDICOMTagUnits": "ms",
}


def analyze_drawn(logic, case, **masks):
    volume = case.views[0]
    segmentation = mrml.add_segmentation(volume)
    for name, inside in masks.items():
        mrml.paint(segmentation, volume, name, inside)
    logic.setSegmentation(case, segmentation)
    case.survey = False
    return features_by_lesion(logic.analyze(case).wait())


@pytest.fixture
def expected(tmp_path):
    write_frames([Image(voxels, GRID) for voxels in dynamic_frames()], tmp_path / "exam.nrrd")
    request = CaseRequest(
        "dce", [tmp_path / "exam.nrrd"], [Outline(Mask.from_voxels(ball(), GRID))], {"times_s": TIMES_S}
    )
    return measured(analyze(request, survey=False).lesions[0].features)


def test_sequence_multivolume_and_volume_list_give_the_librarys_numbers(logic, expected):
    stack = dynamic_frames()
    sequence = mrml.add_sequence(stack, IJK_TO_RAS)
    # The wheel lacks the multivolume class; like a vector volume, it has one component per frame.
    multivolume = slicer.util.addVolumeFromArray(
        np.stack(stack, -1), IJK_TO_RAS, "4D", "vtkMRMLVectorVolumeNode"
    )
    volumes = [slicer.util.addVolumeFromArray(voxels, IJK_TO_RAS) for voxels in stack]
    for nodes in ([frames.shownVolume(sequence)], [multivolume], volumes):
        case = logic.useNodes("dce", nodes, times_s=TIMES_S).wait()
        assert analyze_drawn(logic, case, Mass=ball())["Mass"] == pytest.approx(expected, rel=1e-6)
    assert case.views == [volumes[case.description["backdrop"]]] != volumes[:1]

    volumes[2].SetOrigin(0, 0, 0)
    with pytest.raises(InputError, match=r"Frame 3 .* is not on the grid of the first"):
        logic.analyze(case).wait()


def test_overlapping_segments_shared_layers_and_parent_transforms_survive(logic, expected):
    case = logic.useNodes("dce", [mrml.add_sequence(dynamic_frames(), IJK_TO_RAS)], times_s=TIMES_S).wait()
    other, apart = ball((7, 15, 22), 4), ball((4, 6, 6), 3)
    assert (other & ball()).any()
    still = analyze_drawn(logic, case, Mass=ball(), Neighbour=other, Apart=apart)
    assert case.segmentation(0).GetSegmentation().GetNumberOfLayers() == 2
    assert still["Apart"]["shape.volume_mm3"] == pytest.approx(apart.sum() * VOXEL_MM3)
    assert still["Mass"]["shape.volume_mm3"] == pytest.approx(ball().sum() * VOXEL_MM3)
    assert still["Neighbour"]["shape.volume_mm3"] == pytest.approx(other.sum() * VOXEL_MM3)

    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_euler("y", 8, degrees=True).as_matrix(), (3, 40, -9)
    mrml.add_transform(matrix, case.views[0], case.segmentation(0))
    moved = features_by_lesion(logic.analyze(case).wait())
    for key in ("shape.volume_mm3", "shape.max_diameter_mm", "dce.hotspot.ktrans", "dce.texture.contrast"):
        assert moved["Mass"][key] == pytest.approx(expected[key], rel=1e-5)
    # The maps lie where the transformed exam is shown.
    centre = np.diag([-1, -1, 1, 1]) @ matrix @ IJK_TO_RAS @ [17, 15, 7, 1]
    ktrans = next(node for node in case.resultNodes if node.GetAttribute(frames.RESULT_ATTRIBUTE) == "ktrans")
    index = frames.worldGrid(ktrans).to_index(centre[:3])
    assert index == pytest.approx(index.round(), abs=1e-6)
    assert np.isfinite(pixelsOf(ktrans)[tuple(index.round().astype(int))])

    case.segmentation(0).SetAndObserveTransformNodeID(None)
    with pytest.raises(InputError, match=r"Mass lies \d+% outside the image"):
        logic.analyze(case).wait()


def test_the_importers_clock_is_used_and_its_invented_times_are_not(logic):
    case = logic.useNodes("dce", [mrml.add_sequence(dynamic_frames(), IJK_TO_RAS, CLOCK)]).wait()
    times_s = case.description["found"]["times_s"]
    assert np.diff(times_s)[1:] == pytest.approx([60, 60, 90, 120])
    assert times_s[0] <= 0 < times_s[1]

    invented = mrml.add_sequence(
        dynamic_frames(1), IJK_TO_RAS, CLOCK | {"FrameIdentifyingDICOMTagName": "Time"}
    )
    with pytest.raises(InputError, match="makes up"):
        logic.useNodes("dce", [invented]).wait()


def test_a_second_analysis_reuses_the_export_until_a_voxel_changes(logic):
    sequence = mrml.add_sequence(dynamic_frames(), IJK_TO_RAS)
    case = logic.useNodes("dce", [sequence], times_s=TIMES_S).wait()
    first = analyze_drawn(logic, case, Mass=ball())
    exported = logic.worker.folder / "exam" / "exam.nrrd"
    written_ns, pid = exported.stat().st_mtime_ns, logic.worker.process.pid
    frames.showFrame(sequence, 4)
    assert features_by_lesion(logic.analyze(case).wait()) == first
    assert (exported.stat().st_mtime_ns, logic.worker.process.pid) == (written_ns, pid)

    frames.showFrame(sequence, 1)
    slicer.util.arrayFromVolume(case.views[0])[7, 15, 17] += 500
    slicer.util.arrayFromVolumeModified(case.views[0])
    assert features_by_lesion(logic.analyze(case).wait()) != first


def test_phantom_frames_that_slicer_loaded_stay_synthetic_even_when_edited(logic, tmp_path):
    volumes = []
    for index, voxels in enumerate(dynamic_frames()):
        write_image(Image(voxels, GRID), tmp_path / f"frame{index}.nrrd", synthetic=True)
        volumes.append(mrml.load_volume(tmp_path / f"frame{index}.nrrd"))
    slicer.util.arrayFromVolume(volumes[3])[0, 0, 0] += 1
    slicer.util.arrayFromVolumeModified(volumes[3])
    case = logic.useNodes("dce", volumes, times_s=TIMES_S).wait()
    assert not logic.exams.hasFiles(case)
    analyze_drawn(logic, case, Mass=ball())
    assert case.results["synthetic"]
    assert all("(synthetic)" in node.GetName() for node in case.resultNodes if not node.GetHideFromEditors())


def test_a_pictures_spacing_in_slicer_is_never_its_pixel_size(logic, tmp_path):
    request = load_modality("mammography").write_phantom(tmp_path, 0, True)
    grey = (read_exam(request).frames[0].voxels[0] // 16).astype(np.uint8)
    PIL.Image.fromarray(grey).save(tmp_path / "film.tif", dpi=(200, 200))
    loaded = mrml.load_picture(tmp_path / "film.tif")
    assert loaded.GetSpacing()[0] == pytest.approx(25.4 / 200)
    unsaved = slicer.util.addVolumeFromArray(grey[None], np.diag([-0.3, -0.3, 1, 1]))
    ellipse = Ellipse(200.25, 190.5, 60, 55.5)
    expected = analyze(
        CaseRequest("mammography", [tmp_path / "film.tif"], [ellipse], {"pixel_mm": 0.15})
    ).lesions[0]
    for node in (loaded, unsaved):
        with pytest.raises(InputError, match="does not state its pixel size"):
            logic.useNodes("mammography", [node]).wait()
        case = logic.useNodes("mammography", [node], pixel_mm=0.15).wait()
        logic.addMarks(case, [ellipse]).wait()
        (lesion,) = logic.analyze(case).wait()["lesions"]
        assert lesion["features"] == expected.features
        assert lesion["scores"][0]["probability"] == expected.scores[0].probability
        # The map lies on the picture as the scene shows it, whatever the true pixel size.
        centre = frames.worldGrid(case.resultNodes[0]).corners_lps().mean(axis=0)
        assert case.grid(0).to_index(centre) == pytest.approx([0, 190.5, 200.25], abs=5)


def test_colour_over_a_lesion_reaches_the_analysis(logic, tmp_path):
    request = load_modality("ultrasound").write_phantom(tmp_path, 0, True)
    exam = read_exam(request)
    rows, columns = (span for span in analyze_exam(exam, request).lesions[0].masks[0].window[1:])
    rgb = np.repeat(exam.frames[0].voxels[0, ..., None], 3, axis=-1).astype(np.uint8)
    middle = (rows.start + rows.stop) // 2
    rgb[middle - 8 : middle + 8, columns.start + 20 : columns.stop - 20] = (255, 30, 0)
    PIL.Image.fromarray(rgb).save(tmp_path / "doppler.png")
    box = Box(columns.start, rows.start, columns.stop, rows.stop)
    expected = analyze(CaseRequest("ultrasound", [tmp_path / "doppler.png"], [box]))
    assert "colour" in " ".join([*expected.warnings, expected.lesions[0].doubt]).lower()

    volume = mrml.load_picture(tmp_path / "doppler.png")
    (tmp_path / "doppler.png").unlink()
    case = logic.useNodes("ultrasound", [volume]).wait()
    logic.addMarks(case, [box]).wait()
    document = logic.analyze(case).wait()
    assert document["warnings"] == expected.warnings
    assert document["lesions"][0]["features"] == expected.lesions[0].features


def test_marks_stay_with_their_picture_when_another_view_is_deleted(logic, scene, tmp_path):
    first, second = (phantom("mammography", tmp_path / str(seed), seed) for seed in (1, 2))
    both = CaseRequest("mammography", [*first.inputs, *second.inputs], [*first.marks, *second.marks])
    case = logic.openRequest(both).wait()
    scene.RemoveNode(case.examNodes[0])
    (lesion,) = logic.analyze(case).wait()["lesions"]
    assert lesion["features"] == pytest.approx(analyze(second).lesions[0].features)


def test_a_setting_changed_while_the_exam_is_read_is_the_one_used(logic, tmp_path):
    case = logic.openRequest(phantom("mammography", tmp_path)).wait()
    task = logic.analyze(case)
    while not logic.worker.job:
        task.poll()
    logic.setSettings(case, pixel_mm=0.2)
    assert task.wait()["settings"]["pixel_mm"] == [0.2, 0.2]


def test_dicom_pictures_are_read_from_their_files(logic, scene, data, tmp_path, monkeypatch):
    cine = data / "dicom-samples" / "examples_ybr_color.dcm"
    with pytest.raises(InputError, match="30 frames"):
        logic.openExam("ultrasound", [cine]).wait()
    (case,) = state.cases()
    for number in (1, 20):
        logic.setSettings(case, frame=number)
        logic.inspect(case).wait()
        picture = read_picture(cine, frame=number)
        shown = picture.image.voxels[0] if picture.rgb is None else picture.rgb
        assert np.array_equal(pixelsOf(case.views[0])[0], shown)
    assert len(frames.examChoices(case.modality)) == 1

    raw = pydicom.dcmread(data / "dicom-samples" / "RG1_J2KI.dcm")
    raw.Modality, raw.PresentationIntentType = "MG", "FOR PROCESSING"
    raw.save_as(tmp_path / "raw.dcm")
    volume = slicer.util.addVolumeFromArray(np.ones((1, 40, 40), np.int16))
    volume.SetAttribute("DICOM.instanceUIDs", "1.2.3")
    database = SimpleNamespace(isOpen=False, fileForInstance={"1.2.3": str(tmp_path / "raw.dcm")}.get)
    monkeypatch.setattr(slicer, "dicomDatabase", database, raising=False)
    for then in (lambda: volume.SetOrigin(1, 2, 3), logic.exams.forgetFiles, lambda: None):
        with pytest.raises(InputError, match="for processing"):
            logic.useNodes("mammography", [volume], pixel_mm=0.1).wait()
        then()


def test_a_segment_that_is_only_a_surface_is_filled_on_the_exams_grid(logic, scene):
    case = logic.useNodes("dce", [mrml.add_sequence(dynamic_frames(), IJK_TO_RAS)], times_s=TIMES_S).wait()
    sphere = vtk.vtkSphereSource(center=ras_of(CENTRE), radius=6.5, theta_resolution=60, phi_resolution=60)
    sphere.Update()
    segmentation = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    segmentation.GetSegmentation().SetSourceRepresentationName("Closed surface")
    segment_id = segmentation.AddSegmentFromClosedSurfaceRepresentation(sphere.GetOutput(), "Ball")
    logic.setSegmentation(case, segmentation)
    (lesion,) = lesions.chosenLesions(case)
    assert lesion.mask.count == pytest.approx(ball(radius_mm=6.5).sum(), rel=0.02)
    assert segmentation.GetBinaryLabelmapInternalRepresentation(segment_id).GetSpacing()[2] == pytest.approx(
        2
    )

    logic.addMarks(case, [Seed(*GRID.to_lps(CENTRE), name="Clicked")]).wait()
    assert list(features_by_lesion(logic.analyze(case).wait())) == ["Ball", "Clicked"]
    assert segmentation.GetSegmentation().GetSourceRepresentationName() == "Closed surface"
